# From the repository's root: docker build -f deploy/Dockerfile -t edgewise .
FROM python:3.11-slim-bookworm

# KubeRay's probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/edgewise
COPY pyproject.toml constraints.txt README.md ./
COPY platform platform
RUN pip install --no-cache-dir --constraint constraints.txt .

RUN useradd --create-home --uid 1000 edgewise
USER 1000
WORKDIR /home/edgewise
COPY jobs jobs

# Without this file, Ray asks cloud metadata services where it is.
RUN echo '{}' > ray_bootstrap_config.yaml
ENV EDGEWISE_HOME=/home/edgewise/state \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled

CMD ["edgewise", "--help"]
