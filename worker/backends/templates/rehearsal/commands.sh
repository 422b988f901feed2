# shellcheck shell=bash
# What shell jobs commonly do, so that an emulator has translated it before one arrives. An image
# need not have all of these programs. It must leave nothing behind.
folder=$(mktemp -d) && cd "$folder" || exit
trap 'cd / && rm -rf "$folder"' EXIT

shout() {
  local text=${1:-nothing}
  printf '%s %5d %-8s\n' "${text^^}" "${#text}" "${text/e/E}${text:1:2}${text%.*}${text##*/}"
}

declare -A seen
words=(alpha beta/gamma delta.txt)
for ((round = 0; round < 3; round++)); do
  for word in "${words[@]}" {1..3} ./*; do
    seen[$word]=$((round * 7 % 5 + ${#word} ** 2 / 3))
    case $word in a* | *.txt) shout "$word" ;; *) [[ $word =~ ^[0-9]+$ && -n $word ]] && echo "$word" ;; esac
  done >>lines
  if [ -s lines ] && test "$round" -gt 0; then echo "${!seen[@]}" "$(pwd)" >&2; fi
done
while read -r first rest; do echo "$rest$first"; done <lines >swapped
read -ra words <<<"one two"
exec 3<lines && read -r -u 3 && exec 3>&-
RANDOM=$SRANDOM SECONDS=0 && unset words

seq 1 200 | sort -rn | uniq -c | head -n 20 | tail -n 5 | wc -l
grep -cE '[a-z]+ +[0-9]' lines
sed -e 's/a/b/g' -e '/^1/d' lines | cut -d' ' -f1 | tr '[:lower:]' '[:upper:]' | tee upper
awk '{ sum += $2; count[$1]++ } END { printf "%d %s\n", sum, NR }' lines
mkdir -p a/b && cp lines a/b/ && mv swapped a/ && touch a/c && chmod +x a/c && ln -s c a/d
find . -type f -print0 | xargs -0 cat | sha256sum
ls -la . && diff lines upper
echo '{"a": [1, 2]}' | jq -c '.a | add'
date && uname -a && id && env && basename "$(dirname "$folder")"
