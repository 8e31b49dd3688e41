# From the repository's root, after scripts/package: docker build -f agent/deploy/Dockerfile -t loopscope .
FROM debian:12-slim
ARG TARGETARCH
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    && rm -r /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 /run/loopscope /var/lib/loopscope /loopscope
ADD dist/loopscope-*-linux-${TARGETARCH}.tar.gz /usr/local/
ENV LOOPSCOPE_DIR=/run/loopscope/agent LOOPSCOPE_STATE_DIR=/var/lib/loopscope LOOPSCOPE_METRICS_ADDR=:9788
USER 65532:65532
EXPOSE 9788
ENTRYPOINT ["loopscope"]
CMD ["agent"]
