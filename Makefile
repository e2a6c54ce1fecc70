PYTHON ?= python3
BIN := .venv/bin
# Most stream tests wait on servers, so four at once suit two cores.
PYTEST := $(BIN)/pytest -n 4 --dist loadfile
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo models test kafka test-containers lint install

demo: .venv/.serving
	$(BIN)/threatweave demo

install: .venv/.serving

# Tests that need a missing program are left out, aloud.
test: .venv/.testing
	@markers="not containers"; \
	if command -v javac >/dev/null && command -v mvn >/dev/null; then \
		$(MAKE) --no-print-directory kafka || exit; \
	else \
		echo "Leaving out the kafka tests: they need a JDK, 17 or later, and Maven."; \
		markers="$$markers and not kafka"; \
	fi; \
	if ! command -v chromium >/dev/null || ! command -v prometheus >/dev/null; then \
		echo "Leaving out the system tests: they need chromium and prometheus."; \
		markers="$$markers and not system"; \
	fi; \
	if ! command -v opensearch >/dev/null; then \
		echo "Leaving out the opensearch tests: they need conda-forge's opensearch on the PATH."; \
		markers="$$markers and not opensearch"; \
	fi; \
	$(PYTEST) -m "$$markers"

kafka: build/kafka/SizePolicy.class

test-containers: .venv/.testing
	$(BIN)/pytest -m containers

lint: .venv/.testing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rebuilds model_repo from the pinned corpora, which it fetches into DATA. It resumes where it
# stopped, and `make -j2 models` trains the encoder and the second look side by side.
DATA ?= corpora
TRAIN := $(BIN)/threatweave-train
models: runs/3-techniques/bundle.json
	$(TRAIN) indicators train --models $(<D) --out model_repo --data-dir $(DATA)
	$(TRAIN) fp16 runs/fp16 --run runs/shipped --run runs/threats

runs/downloaded: | .venv/.testing
	$(TRAIN) download --data-dir $(DATA)
	@mkdir -p $(@D) && touch $@

runs/draft/models/bundle.json: | runs/downloaded
	$(TRAIN) train draft --run runs/draft --out $(@D) --data-dir $(DATA)

runs/bert-zh/models/bundle.json: | runs/downloaded
	$(TRAIN) train baseline-bert-zh --run runs/bert-zh --out $(@D) --data-dir $(DATA)

# The first two stages need not wait for the teacher.
runs/shipped/begun: runs/draft/models/bundle.json
	$(TRAIN) train shipped --stages 2 --run $(@D) --out runs/1-encoder --data-dir $(DATA)
	@touch $@

runs/1-encoder/bundle.json: runs/shipped/begun runs/bert-zh/models/bundle.json
	$(TRAIN) train shipped --run runs/shipped --out $(@D) --data-dir $(DATA)

runs/threats/second-look.done: runs/draft/models/bundle.json
	$(TRAIN) threats second-look --models $(<D) --run $(@D) --data-dir $(DATA)
	@touch $@

runs/2-threats/bundle.json: runs/1-encoder/bundle.json runs/threats/second-look.done
	$(TRAIN) threats train --models $(<D) --run runs/threats --out $(@D) --data-dir $(DATA)

runs/3-techniques/bundle.json: runs/2-threats/bundle.json
	$(TRAIN) techniques --models $(<D) --out $(@D) --data-dir $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.serving: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Threatweave into .venv"
	$(INSTALL) -e ".[triton]"
	@touch $@

.venv/.testing: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Threatweave, with its training and test extras, into .venv"
	$(INSTALL) -e ".[triton,training,test]"
	@touch $@ .venv/.serving

build/kafka/.fetched: tests/brokers/pom.xml
	@echo "Fetching Apache Kafka's jars into $(@D)"
	rm -rf $(@D)
	mvn --quiet --batch-mode --strict-checksums --file $< \
		dependency:copy-dependencies -DoutputDirectory="$(CURDIR)/$(@D)"
	@touch $@

build/kafka/SizePolicy.class: tests/brokers/SizePolicy.java build/kafka/.fetched
	javac -proc:none -cp "$(@D)/*" -d $(@D) $<
