# From the repository's root: docker build --file deploy/Dockerfile --tag streamstyle .
FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=monitor,cluster
COPY README.md pyproject.toml /src/
COPY services /src/services
COPY streamstyle /src/streamstyle
RUN python3 -m venv /opt/streamstyle \
    && /opt/streamstyle/bin/pip install --no-cache-dir "/src[${EXTRAS}]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/streamstyle /opt/streamstyle
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home --shell /usr/sbin/nologin streamstyle \
    && install -d -o streamstyle -g streamstyle -m 0700 \
        /var/cache/streamstyle /recordings /counts /keys /keys/service /keys/replay /keys/monitor /keys/counter \
    && ln -s /opt/streamstyle/bin/streamstyle /opt/streamstyle/bin/ray /usr/local/bin/
COPY deploy/ray_bootstrap_config.yaml /home/streamstyle/
# Kernels are compiled for the CPU that runs them, so they go in a volume and not in the image.
ENV PATH=/opt/streamstyle/bin:$PATH \
    HOME=/home/streamstyle \
    NUMBA_CACHE_DIR=/var/cache/streamstyle \
    STREAMSTYLE_LOG_FORMAT=json
USER 10001:10001
WORKDIR /home/streamstyle
EXPOSE 5555 5556 8555
ENTRYPOINT ["streamstyle"]
# Other containers can reach these, so the service asks for keys, or for --insecure.
CMD ["serve", "--frames", "tcp://0.0.0.0:5555", "--estimates", "tcp://0.0.0.0:5556"]
