# Triton on a GPU. Its image is built on CUDA 13, which needs NVIDIA's driver 580 or later.
# The shipped int8 weights would stay on the CPU, so first write fp16 ones:
#   threatweave-train fp16 /srv/model_repo_fp16
#   MODEL_REPO=/srv/model_repo_fp16 docker compose -f docker/compose.yaml -f docker/compose.gpu.yaml up -d
x-models: &models
  type: bind
  source: ${MODEL_REPO:?set it to the folder that threatweave-train fp16 wrote}
  target: /models
  read_only: true
  bind: {create_host_path: false}

services:
  triton:
    volumes: [*models]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
  worker:
    volumes: [*models]
