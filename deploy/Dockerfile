# From the repository's root: docker build -f deploy/Dockerfile -t streamdet:0.2.0 .
ARG PYTHON=3.15

FROM python:${PYTHON}-slim AS build
WORKDIR /src
COPY pyproject.toml README.md ./
COPY streamdet streamdet
COPY deploy/image deploy/image
RUN sh deploy/image/install.sh /opt/streamdet

FROM python:${PYTHON}-slim
# Group 0 may write too, for platforms that choose the user themselves.
RUN useradd --uid 10001 --no-create-home --home-dir /tmp streamdet \
    && install -d -o 10001 -g 0 -m 0775 /var/cache/streamdet
COPY --from=build /opt/streamdet /opt/streamdet
ENV PATH=/opt/streamdet/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/streamdet
VOLUME ["/var/cache/streamdet", "/tmp"]
USER 10001
EXPOSE 9464
ENTRYPOINT ["/opt/streamdet/bin/with-kernels", "streamdet"]
CMD ["run"]
