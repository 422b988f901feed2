# shellcheck shell=bash
# How the layer of a language begins. Its row's `packages` and `finish` follow.

# Of "a|b", the first that Debian's release has.
choose_packages() {
  local i
  # Without lists apt would call each package unknown, and take "g++" for a pattern.
  # shellcheck disable=SC2154 # build.sh sets it.
  compgen -G "$root/var/lib/apt/lists/*Packages*" >/dev/null ||
    { echo "this worker cannot reach Debian's mirror" && exit 1; }
  for i in "${!packages[@]}"; do
    while [[ ${packages[i]} == *'|'* ]] && ! offered "${packages[i]%%|*}"; do
      packages[i]=${packages[i]#*|}
    done
    packages[i]=${packages[i]%%|*}
  done
}
