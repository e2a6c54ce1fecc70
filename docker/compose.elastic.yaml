# Keeps Elasticsearch in step with the indicators. docs/siem.md has the steps.
services:
  deliver:
    restart: unless-stopped
    security_opt: [no-new-privileges:true]
    cap_drop: [ALL]
    build: {context: .., dockerfile: docker/Dockerfile}
    command: [deliver, elasticsearch]
    env_file: [{path: worker.env, required: false}]
    environment:
      THREATWEAVE_KAFKA__BROKERS: kafka:19092
      # Where the image's health check asks.
      THREATWEAVE_DELIVER__PORT: "9464"
      THREATWEAVE_DELIVER__ELASTICSEARCH__URL: ${ELASTIC_URL:?set it to the https address of Elasticsearch}
      THREATWEAVE_DELIVER__ELASTICSEARCH__TOKEN_FILE: /run/secrets/elastic_api_key
    secrets: [elastic_api_key]
    init: true
    depends_on:
      kafka: {condition: service_healthy}

secrets:
  elastic_api_key: {environment: ELASTIC_API_KEY}
