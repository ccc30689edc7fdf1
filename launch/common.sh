# shellcheck shell=bash
# What the launch scripts share.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export root

fail() {
  echo "${0##*/}: error: $*" >&2
  exit 2
}

# The comment at the top of the running script.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

# The arguments as one line, from which a shell reads the same arguments back.
quoted() {
  local word line='' apostrophe="'\\''"
  for word in "$@"; do
    [[ $word =~ ^[[:alnum:]_./:=,@%+-]+$ ]] || word="'${word//\'/$apostrophe}'"
    line+="${line:+ }$word"
  done
  printf '%s\n' "$line"
}
