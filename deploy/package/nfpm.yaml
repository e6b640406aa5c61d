name: gpu-datapath-exporter
arch: ${GOARCH}
version: ${VERSION}
description: Proves that every GPU datapath moves the right bytes, and exports the verdicts to Prometheus.
maintainer: The gpu-datapath-exporter maintainers
license: Apache-2.0
section: admin
umask: 0o022
contents:
  - {src: "${BINARY}", expand: true, dst: /usr/bin/gpu-datapath-exporter}
  - {src: gpu-datapath-exporter.service, dst: /usr/lib/systemd/system/gpu-datapath-exporter.service}
  - {src: sysusers.conf, dst: /usr/lib/sysusers.d/gpu-datapath-exporter.conf}
  - {src: environment, dst: /etc/default/gpu-datapath-exporter, type: config|noreplace}
  - {src: ../examples, dst: /usr/share/gpu-datapath-exporter/examples, type: tree}
  - {src: ../helm/gpu-datapath-exporter/rules.yaml, dst: /usr/share/gpu-datapath-exporter/rules.yaml}
  - {src: ../../LICENSE, dst: /usr/share/doc/gpu-datapath-exporter/copyright}
scripts:
  postinstall: postinstall.sh
  preremove: preremove.sh
overrides:
  deb:
    depends: ["libc6 (>= 2.34)", systemd]
    suggests: [libvulkan1]
  rpm:
    depends: ["glibc >= 2.34", systemd]
