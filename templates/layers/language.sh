# shellcheck shell=bash
# How the layer of a language begins. Its row's `packages` and `finish` follow.

# Of "a|b", the first that Debian's release has.
choose_packages() {
  local i
  for i in "${!packages[@]}"; do
    while [[ ${packages[i]} == *'|'* ]] && ! offered "${packages[i]%%|*}"; do
      packages[i]=${packages[i]#*|}
    done
    packages[i]=${packages[i]%%|*}
  done
}
