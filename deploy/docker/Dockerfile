# From the repository's root: docker build -f deploy/docker/Dockerfile -t settlewatch .
FROM python:3.11-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/settlewatch \
 && /opt/settlewatch/bin/pip install --no-cache-dir -c /source/constraints.txt /source

FROM python:3.11-slim-bookworm
RUN groupadd --gid 10001 settlewatch \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/settlewatch --no-create-home settlewatch \
 && install -d -o 10001 -g 10001 -m 0750 /var/lib/settlewatch
COPY --from=build /opt/settlewatch /opt/settlewatch

# The installation is read-only, so Numba keeps its compiled code in the volume.
ENV PATH=/opt/settlewatch/bin:$PATH \
    NUMBA_CACHE_DIR=/var/lib/settlewatch/.cache
USER 10001:10001
WORKDIR /var/lib/settlewatch
VOLUME /var/lib/settlewatch
EXPOSE 9780
HEALTHCHECK --start-period=1m --timeout=10s \
  CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9780); c.request('GET', '/-/healthy'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["settlewatch"]
CMD ["run", "--listen", "0.0.0.0:9780"]
