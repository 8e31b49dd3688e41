# From the repository's root: docker build -f agent/deploy/Dockerfile -t loopscope .
FROM debian:12 AS build
WORKDIR /source
COPY scripts/lib.sh scripts/
RUN bash -c 'source scripts/lib.sh && need_build_tools'
COPY . .
RUN cmake -B build -G Ninja -DLOOPSCOPE_TESTS=OFF && cmake --build build && cmake --install build --strip --prefix /installed

FROM debian:12-slim
RUN apt-get update && apt-get install -y --no-install-recommends \
      ca-certificates libabsl20220623 libcpp-httplib0.11 libcurl4 libdw1 libelf1 libfmt9 libgrpc++1.51 libgrpc29 \
      libncursesw6 libprometheus-cpp-core1.0 libprotobuf32 libseccomp2 libspdlog1.10 libsqlite3-0 libssl3 libtinfo6 \
      zlib1g \
    && rm -r /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 /run/loopscope /var/lib/loopscope /loopscope
COPY --from=build /installed /usr/local
ENV LOOPSCOPE_DIR=/run/loopscope/agent LOOPSCOPE_STATE_DIR=/var/lib/loopscope LOOPSCOPE_METRICS_ADDR=:9788
USER 65532:65532
EXPOSE 9788
ENTRYPOINT ["loopscope"]
CMD ["agent"]
