# One static binary: no shell, no C library and no trust store.
ARG BASE
FROM ${BASE} AS build
COPY . /
# The toolchain is unpacked and removed in one step, so that it is never committed.
RUN . /host/settings.sh && apt-get update && cd /tmp \
 && apt-get download golang-1.24-go golang-1.24-src \
 && for package in *.deb; do \
      dpkg-deb --fsys-tarfile "$package" | tar x --exclude=testdata --exclude='*_test.go' \
        --exclude='*/src/cmd' --exclude='*/go-1.24/test' || exit; \
    done \
 && CGO_ENABLED=0 GOCACHE=/tmp/cache GOPROXY=off GOROOT=/tmp/usr/lib/go-1.24 \
      usr/lib/go-1.24/bin/go build -gcflags='all=-N -l' -ldflags=-s -o /agent /agent.go \
 && rm -rf /tmp/* /var/lib/apt/lists/*

FROM scratch
COPY --from=build /agent /agent
ENTRYPOINT ["/agent"]
