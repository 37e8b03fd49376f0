# Runs as root in a sandbox, and gives it what E2B's SDKs expect of every template. $1 names the account.
# It edits the files itself, since images differ in which tools for accounts they have.
name=$1
umask 022

has() { grep -q "$1" "$2" 2>/dev/null; }

if [ "$name" != root ] && ! has "^$name:" /etc/passwd; then
  id=1000
  while has "^[^:]*:[^:]*:$id:" /etc/passwd || has "^[^:]*:[^:]*:$id:" /etc/group; do id=$((id + 1)); done
  has "^$name:" /etc/group || echo "$name:x:$id:" >>/etc/group
  echo "$name:x:$id:$id::/home/$name:/bin/bash" >>/etc/passwd
  [ ! -f /etc/shadow ] || echo "$name:*:20000:0:99999:7:::" >>/etc/shadow
  mkdir -p "/home/$name"
  chown "$id:$id" "/home/$name" /workspace
fi

[ "$name" = user ] || exit 0

mkdir -p /etc/sudoers.d /usr/local/bin
echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
chmod 440 /etc/sudoers.d/user
for folder in /usr/local /usr/local/bin /usr/local/lib /usr/local/share /usr/local/lib/node_modules; do
  # Without root on the host, a folder of the host's /usr may refuse.
  [ ! -d "$folder" ] || chmod a+w "$folder" 2>/dev/null || true
done

# The SDKs run every command through /bin/bash.
if [ ! -e /bin/bash ]; then
  printf '#!/bin/sh\nexec /bin/sh "$@"\n' >/bin/bash
  chmod 755 /bin/bash
fi

# They run it as a login shell, and a distribution's /etc/profile would then discard the template's PATH.
if [ -f /etc/profile ] && ! has template_path /etc/profile; then
  profile=$(cat /etc/profile)
  printf '%s\n' 'template_path=$PATH' "$profile" \
    'case ":$PATH:" in *":$template_path:"*) ;; *) PATH=$template_path:$PATH ;; esac' 'unset template_path' >/etc/profile
fi
