# shellcheck shell=bash
# Completion of `bulkhead` for bash. The program knows its commands; this only asks it.

_bulkhead() {
  local rest=${COMP_LINE:0:COMP_POINT} piece words=() kind word lead

  # Bash splits "--lang=python" and "app:v2" at their marks, so join what no space parts.
  for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    [[ ${#words[@]} -gt 0 && $rest != [[:space:]]* ]] || words+=('')
    rest=${rest#"${rest%%[![:space:]]*}"}
    words[-1]+=${rest:0:${#piece}}
    rest=${rest:${#piece}}
  done
  words=("${words[@]//[\'\"]/}")
  # Only $2 is replaced, which is what follows the last mark.
  lead=${words[-1]%"$2"}

  COMPREPLY=()
  {
    read -r kind || return 0
    while IFS=$'\t' read -r word _; do COMPREPLY+=("${word#"$lead"}"); done
  } < <("${1/#\~\//$HOME/}" __complete -- "${words[@]:1}" 2>/dev/null)

  case $kind in
  files) compopt -o default ;;
  folders) compopt -o dirnames ;;
  *) [[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace ;;
  esac
}

complete -F _bulkhead bulkhead
