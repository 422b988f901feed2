# shellcheck shell=bash
# A bash context: the start-up file of an interactive bash, which takes cells from the agent.
# language_kernel.h describes the protocol.
#
# Only an interactive shell outlives an interrupt or a failed expansion. So before each prompt this
# waits for a cell, and then types the line that runs it into the shell's own input.

# Out of the way of scripts: 251 is the shell's input, 252 the orders and 253 the reports.
exec 251<> <(:) 252<&3 253>&4 3<&- 4>&-
exec <&251
set +o histexpand +o history +o monitor -o errtrace
PS1='' PS2='' PROMPT_COMMAND=__cell_next
unset HISTFILE MAILCHECK
declare -A __cell_replaced=()
__cell_count=0

# `exit`, and a failure under `set -e`, end the cell and not the context.
__cell_abort() {
  __cell_status=$1
  set +o errexit
  kill -INT $$
}
exit() {
  local status=${1:-$?}
  ((BASHPID == $$)) || builtin exit "$status"
  __cell_abort "$status"
}
__cell_failed() { if [[ $- == *e* ]] && ((BASHPID == $$)); then __cell_abort "$1"; fi; }
trap '__cell_failed $?' ERR

__cell_begin() {
  trap - INT
  printf '{"count":%d}\n' $((++__cell_count)) >&253
}

__cell_finish() {
  local status=$1 name
  if ((__cell_count > 0 && status != 0)); then
    printf '{"error":{"name":"ExitStatus","value":"%d","traceback":"exit status %d"}}\n' \
      "$status" "$status" >&253
  fi
  for name in "${!__cell_replaced[@]}"; do
    unset -v "$name"
    [[ -z ${__cell_replaced[$name]} ]] || export "$name${__cell_replaced[$name]}"
  done
  __cell_replaced=()
  unset __cell_status
  printf '\0' >&253
}

__cell_next() {
  { local status=${__cell_status:-$?} order name && set +eux; } 2>/dev/null
  trap '' INT
  __cell_finish "$status"
  while IFS= read -r -d '' -u 252 order; do
    case $order in
    'set '* | 'once '*)
      name=${order#* } name=${name%%=*}
      [[ $name =~ ^[A-Za-z_][A-Za-z0-9_]*$ ]] || continue # bash has no other variables.
      [[ $order == set* ]] || __cell_replaced[$name]=${!name+=${!name}}
      export "${order#* }"
      ;;
    'reseed '*) RANDOM=$SRANDOM ;;
    'run '*)
      __cell_code=${order#* }
      # shellcheck disable=SC2016 # The shell expands it when it reads the line.
      echo '__cell_begin; . /dev/fd/254 254<<<"$__cell_code" </dev/null 251<&- 252<&- 253>&-' >&251
      return
      ;;
    esac
  done
  builtin exit
}
