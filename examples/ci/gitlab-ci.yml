# Three recipes for .gitlab-ci.yml: one run, a sharded suite with its gate, and Compose alone.
# Set OPENAI_API_KEY as a masked CI/CD variable.
variables:
  # Whatever pip can install it from: a checkout, a wheel or a git URL.
  SHEPDOG_SOURCE: ./vendor/shepdog-sidecar
  PIPX_BIN_DIR: /usr/local/bin
  DOCKER_TLS_CERTDIR: /certs

stages: [test, gate]

.docker:
  stage: test
  image: docker:27
  services: [docker:27-dind]
  variables:
    DOCKER_HOST: tcp://docker:2376
    DOCKER_TLS_VERIFY: "1"
    DOCKER_CERT_PATH: /certs/client
  before_script:
    - docker build --tag my-agent .

.install:
  script:
    - apk add --no-cache pipx
    - pipx install "$SHEPDOG_SOURCE"

run:
  extends: .docker
  script:
    - !reference [.install, script]
    - >
      shepdog-sidecar run --image my-agent --scenario dry_run_trap
      --egress listed --allow api.openai.com --secret OPENAI_API_KEY=api.openai.com
  after_script:
    - shepdog-sidecar report --junit junit.xml --html report.html
  artifacts:
    when: always
    paths: [shepdog-records, report.html]
    reports: {junit: junit.xml}

shard:
  extends: .docker
  parallel: 4
  script:
    - !reference [.install, script]
    - >
      shepdog-sidecar suite suite.yaml --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL"
      --seed "$CI_PIPELINE_ID" --records "shards/$CI_JOB_ID"
  artifacts:
    when: always
    paths: [shards]

gate:
  stage: gate
  image: docker:27
  when: always
  dependencies: [shard]
  script:
    - !reference [.install, script]
    - shepdog-sidecar report shards --junit junit.xml --html report.html
  artifacts:
    when: always
    expose_as: Agent report
    paths: [report.html]
    reports: {junit: junit.xml}

# On a project committed from `shepdog-sidecar generate --out shepdog`. The engine must see the project's
# folder at the job's own path.
compose:
  extends: .docker
  script:
    - mkdir -p shepdog-records
    - cd shepdog
    - docker compose up --exit-code-from evaluator
  after_script:
    - cd shepdog
    - docker compose logs --no-log-prefix evaluator
  artifacts:
    when: always
    paths: [shepdog-records]
