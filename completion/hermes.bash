# shellcheck shell=bash
# Completes hermes-dealer and hermes-auxd. The words come from the program's own --help.

# The flags, or the next word of a command, that may follow the words given.
_hermes_words() {
    local program=$1 command=$2 current=$3
    if [[ $current == -* ]]; then
        # shellcheck disable=SC2086 # a command may be two words
        "$program" $command --help 2>/dev/null | grep -oE -- '--[a-z-]+'
    else
        "$program" --help 2>/dev/null | sed -nE "s/^  $command([a-z][a-z-]*) .*/\\1/p"
    fi
}

_hermes() {
    local program=$1 current=$2 previous=$3 command='' word choices
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word =~ ^[a-z][a-z-]*$ ]] &&
            _hermes_words "$program" "$command" '' | grep -xF "$word" >/dev/null; then
            command+="$word "
        fi
    done
    case $previous in
    --allow) choices='sign decrypt sign,decrypt' ;;
    --curve) choices='P-256 P-384 P-521' ;;
    --type) choices='ed25519 rsa:2048 rsa:3072 rsa:4096' ;;
    --link-keys | --backups) choices='on off' ;;
    --identity | --proposal | --cluster | --state-key | --old-state-key) choices='' ;;
    *) choices=$(_hermes_words "$program" "$command" "$current" | sort -u) ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

# With nothing to offer, bash completes file names.
complete -o default -F _hermes hermes-dealer hermes-auxd
