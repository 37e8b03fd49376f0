# Evaluates bash for supervisor.js. A request is a count, so many variables and the code, each ended by a zero byte.
_kernel_mark=$1
shift
exec 4<&- {_kernel_requests}<&3 {_kernel_out}>&1 {_kernel_err}>&2 3<&-

_kernel_read() { IFS= read -r -d '' -u "$_kernel_requests" "$1" || exit; }

_kernel_lay_variables() {
  local count variable
  _kernel_undo=
  _kernel_read count
  for (( ; count > 0; count--)); do
    _kernel_read variable
    [[ $variable =~ ^[a-zA-Z_][a-zA-Z0-9_]*= ]] || continue # bash has no such variable
    _kernel_undo+="unset ${variable%%=*}; $(declare -p "${variable%%=*}" 2>/dev/null)"$'\n'
    export "$variable"
  done
}

# The code is sourced, so that its declarations are global and an interrupt can return from it and its functions.
while :; do
  trap '' INT
  _kernel_lay_variables
  _kernel_read _kernel_code
  trap 'set -T; trap "return 130 2>/dev/null" DEBUG' INT
  source /dev/fd/9 9<<<"$_kernel_code"
  _kernel_status=$?
  trap '' INT
  trap - DEBUG
  eval "$_kernel_undo"
  if ((_kernel_status != 0)); then
    printf '%s{"type":"error","name":"ExitStatus","value":"%d","traceback":"exit status %d"}\n' \
      "$_kernel_mark" "$_kernel_status" "$_kernel_status" >&"$_kernel_out"
  fi
  echo "$_kernel_mark" >&"$_kernel_out"
  echo "$_kernel_mark" >&"$_kernel_err"
done
