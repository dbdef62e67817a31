#!/usr/bin/env bash
# Runs the server, and once it listens prints a request to try. Usage: run.sh SERVER SAMPLE [FLAG]...
set -euo pipefail
server=$1 sample=$2
shift 2

suggest() {
    local curl=curl host=${1#http://}
    if [[ $1 == unix:* ]]; then
        curl="curl --unix-socket ${1#unix:}" host=localhost
    fi
    printf "\nTry this in another terminal, in %s; Ctrl-C here stops the server.\n\n" "$PWD"
    printf "  %s --data-binary @%s '%s/v1/process?%s' -o %s -D -\n\n" "$curl" "$sample" "$host" \
        'width=512&height=512&fit=fill&filter=cubic&color=gray' "$(dirname "$sample")/out.jpg"
}

relay_log() {
    local line suggested=
    trap '' INT TERM # the server has more to say while it stops
    while IFS= read -r line; do
        echo "$line" >&2
        if [[ -z $suggested && $line == *"listening on "* ]]; then
            suggest "${line#*listening on }"
            suggested=yes
        fi
    done
}

exec "$server" "$@" 2> >(relay_log)
