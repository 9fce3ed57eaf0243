# Bash completion for gramsift and gramsiftd. It asks their --help, so it is never out of date.

# Usage: _gramsift_pick SED_EXPRESSION COMMAND...
_gramsift_pick() {
    local expression=$1
    shift
    "$@" --help 2>/dev/null | sed -nE "$expression"
}

_gramsift_words() {
    local command=("${COMP_WORDS[0]}") word=$1 previous=$2
    local listed='/^Commands:/,/^$/s/^  ([a-z]+) .*/\1/p'
    if [[ ${command[0]} != *gramsiftd ]]; then
        if ((COMP_CWORD == 1)) || [[ $previous == help ]]; then
            _gramsift_pick "$listed" "${command[@]}"
            return
        fi
        command+=("${COMP_WORDS[1]}")
        if [[ ${command[1]} == bench ]] && ((COMP_CWORD > 2)); then
            command+=("${COMP_WORDS[2]}")
        fi
    fi
    case $previous in
    --engine) echo auto cpu plain avx2 avx512 neon opencl ;;
    --format) _gramsift_pick 's/^ +--format NAME +(.*) or (.*)/\1, \2/p' "${command[@]}" | tr -d , ;;
    --set) _gramsift_pick 's/^ +([a-z]+\.[a-z_]+) .*/\1=/p' "${command[@]}" ;;
    --interface | -i) command ls /sys/class/net ;;
    --[a-z]*) _gramsift_pick "s/^ +$previous (([a-z]+\\|)+[a-z]+)( .*)?\$/\\1/p" "${command[@]}" | tr '|' ' ' ;;&
    *)
        if [[ $word == -* ]]; then
            _gramsift_pick 's/^ +(-., )?(--[a-z-]+).*/\2/p' "${command[@]}"
        elif [[ $previous != -* ]]; then
            _gramsift_pick '1,/^Options:/s/^  ([a-z]+)  +[a-z].*/\1/p' "${command[@]}"
        fi
        ;;
    esac
}

_gramsift() {
    mapfile -t COMPREPLY < <(compgen -W "$(_gramsift_words "$2" "$3")" -- "$2")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
    return 0
}

complete -o default -F _gramsift gramsift gramsiftd
