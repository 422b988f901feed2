#compdef bulkhead
# Completion of `bulkhead` for zsh. The program knows its commands; this only asks it.

_bulkhead() {
  local program=${(Q)words[1]} line word
  local -a lines whole open
  lines=("${(@f)$("${program/#\~\//$HOME/}" __complete -- "${(@Q)words[2,CURRENT-1]}" \
    "${(Q)PREFIX}" 2>/dev/null)}")

  case $lines[1] in
  files | folders)
    [[ $PREFIX != --*=* ]] || compset -P 1 '*='
    if [[ $lines[1] == files ]]; then _files; else _files -/; fi
    ;;
  *)
    for line in "${(@)lines[2,-1]}"; do
      word=${line%%$'\t'*}
      line=${line#*$'\t'}
      line=${word//:/\\:}${line:+:$line}
      # A path follows "SANDBOX:", so no space does.
      if [[ $word == *: ]]; then open+=("$line"); else whole+=("$line"); fi
    done
    _describe bulkhead whole -- open -S ''
    ;;
  esac
}

# From a folder in $fpath, this file is the function. Otherwise it has been sourced.
if [[ $funcstack[1] == _bulkhead ]]; then _bulkhead "$@"; else compdef _bulkhead bulkhead; fi
