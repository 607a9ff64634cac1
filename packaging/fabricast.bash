# Completion for bash, and for zsh after `autoload -U bashcompinit && bashcompinit`.
_fabricast() {
    # shellcheck disable=SC2207 # the names hold no blanks, and zsh has no mapfile
    COMPREPLY=($("${COMP_WORDS[0]}" --complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" "${COMP_WORDS[COMP_CWORD]}" 2>/dev/null))
}
complete -o default -F _fabricast fabricast
