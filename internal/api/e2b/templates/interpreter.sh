# Runs as root in a sandbox of an image, and installs what the code interpreter needs and the image lacks.
has() { command -v "$1" >/dev/null; }
has_libraries() { python3 -c 'import ipykernel, matplotlib, pandas' 2>/dev/null; }

# A Python that is not the distribution's, as in the image python, does not see the distribution's packages.
case $(command -v python3 || true) in
'' | /usr/bin/* | /bin/*) ;;
*) has_libraries || python3 -m pip install --no-cache-dir ipykernel matplotlib pandas ;;
esac

prefix=python3
if has apk; then prefix=py3; fi
set --
has_libraries || set -- $prefix-ipykernel $prefix-matplotlib $prefix-pandas $prefix-pip
has node || set -- "$@" nodejs
has bash || set -- "$@" bash
has sudo || set -- "$@" sudo
[ $# -gt 0 ] || exit 0

if has apt-get; then
  apt-get -q update
  DEBIAN_FRONTEND=noninteractive apt-get -q install -y --no-install-recommends "$@"
  apt-get clean
elif has apk; then
  apk add --no-cache "$@"
elif has dnf; then
  dnf install -y "$@"
else
  echo "the image has no apt-get, apk or dnf with which to install: $*" >&2
  exit 1
fi
