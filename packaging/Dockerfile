# From the repository's root: docker build -f packaging/Dockerfile -t postern .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w -buildid=' -o /postern ./cmd/postern

# Stdio services need /bin/sh. Build on this image to add their own programs.
FROM debian:stable-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /postern /usr/local/bin/
RUN useradd --uid 7420 --create-home postern
USER postern
ENV POSTERN_CONFIG=/home/postern/postern.yaml
EXPOSE 7420
ENTRYPOINT ["postern"]
CMD ["serve", "--listen", ":7420"]
