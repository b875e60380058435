# shellcheck shell=bash
# Makes stand-ins for the Dockerfile's base images, in $STORE, so that it builds with no image registry.
# Each is a minimal Debian 12 with the toolchain that the real image has.

# Starts a container from the plain stand-in, which trusts the authorities that this machine trusts.
begin_toolchain() {
  local container
  container=$(buildah from --pull-never debian:bookworm-slim)
  buildah copy --quiet "$container" /etc/ssl/certs/ca-certificates.crt /etc/authorities.pem >&2
  buildah config --env SSL_CERT_FILE=/etc/authorities.pem --env NODE_EXTRA_CA_CERTS=/etc/authorities.pem "$container"
  echo "$container"
}

make_debian() {
  local container
  container=$(buildah from scratch)
  debootstrap --variant=minbase bookworm "$(buildah mount "$container")" >"$STORE/debootstrap.log"
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  buildah commit --quiet --rm "$container" "$1"
}

make_rust() {
  local container sysroot
  container=$(begin_toolchain) sysroot=$(rustc --print sysroot)
  buildah run "$container" sh -c 'apt-get update -qq && apt-get install -qq --no-install-recommends \
    build-essential pkg-config libssl-dev zlib1g-dev' >"$STORE/apt.log" 2>&1
  cp -a "$sysroot"/{bin,lib} "$(buildah mount "$container")/usr/local"
  buildah config --env CARGO_HOME=/usr/local/cargo "$container"
  buildah commit --quiet --rm "$container" "$1"
}

make_node() {
  local container conda
  conda=$(find_conda)
  [[ -n $conda ]] || die "the stand-in for $1 needs micromamba"
  "$conda" create --yes --quiet --prefix "$STORE/node" --override-channels --channel conda-forge nodejs=22
  container=$(begin_toolchain)
  cp -a "$STORE"/node/{bin,lib} "$(buildah mount "$container")/usr/local"
  buildah commit --quiet --rm "$container" "$1"
}

make_stand_ins() {
  local image
  for image in debian:bookworm-slim rust:1.95-bookworm node:22-bookworm-slim; do
    buildah inspect --type image "$image" >/dev/null 2>&1 && continue
    say "Making a stand-in for $image"
    "make_${image%%:*}" "$image" >/dev/null
  done
}
