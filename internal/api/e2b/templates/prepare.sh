# Runs as root in a sandbox, and gives it what E2B's SDKs expect of every template. $1 names the account.
# It edits the files itself, since images differ in their tools for accounts, and starts few programs, to be quick.
name=$1
umask 022

# has FILE PATTERN says whether a line matches.
has() {
  [ -f "$1" ] || return 1
  while IFS= read -r line || [ -n "$line" ]; do
    case $line in $2) return 0 ;; esac
  done <"$1"
  return 1
}

# append FILE LINE first ends a last line that has no end.
append() {
  : >>"$1"
  while IFS= read -r line; do :; done <"$1"
  [ -z "$line" ] || echo >>"$1"
  echo "$2" >>"$1"
}

if [ "$name" != root ] && ! has /etc/passwd "$name:*"; then
  id=1000
  while has /etc/passwd "*:$id:*" || has /etc/group "*:$id:*"; do id=$((id + 1)); done
  has /etc/group "$name:*" || append /etc/group "$name:x:$id:"
  append /etc/passwd "$name:x:$id:$id::/home/$name:/bin/bash"
  [ ! -f /etc/shadow ] || append /etc/shadow "$name:*:20000:0:99999:7:::"
  mkdir -p "/home/$name"
  # As a distribution's own does. pip and many installers put programs there, or add to .bashrc.
  [ -e "/home/$name/.profile" ] || printf '%s\n' >"/home/$name/.profile" \
    '[ -z "$BASH_VERSION" ] || [ ! -f ~/.bashrc ] || . ~/.bashrc' \
    '[ ! -d ~/.local/bin ] || PATH=~/.local/bin:$PATH'
  set -- "/home/$name" "/home/$name/.profile"
  [ "$name" != user ] || set -- "$@" /workspace
  chown "$id:$id" "$@"
fi

[ "$name" = user ] || exit 0

[ -d /etc/sudoers.d ] && [ -d /usr/local/bin ] || mkdir -p /etc/sudoers.d /usr/local/bin
umask 337
# A copy keeps an /etc/hosts that was edited, which lacks the copy's own name, so sudo must not look that up.
printf '%s\n' 'Defaults !fqdn' 'user ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
umask 022
# Some are missing, and without root on the host a folder of the host's /usr may refuse.
chmod a+w /usr/local /usr/local/bin /usr/local/lib /usr/local/share /usr/local/lib/node_modules 2>/dev/null || true

# The SDKs run every command through /bin/bash.
if [ ! -e /bin/bash ]; then
  printf '#!/bin/sh\nexec /bin/sh "$@"\n' >/bin/bash
  chmod 755 /bin/bash
fi

# They run it as a login shell, and a distribution's /etc/profile would then discard the template's PATH.
if [ -f /etc/profile ] && ! has /etc/profile 'template_path=*'; then
  profile=$(cat /etc/profile)
  restore='case ":$PATH:" in *":$template_path:"*) ;; *) PATH=$template_path:$PATH ;; esac; unset template_path'
  printf '%s\n' 'template_path=$PATH' "$profile" "$restore" >/etc/profile
fi
