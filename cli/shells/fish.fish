# Completion of `bulkhead` for fish. The program knows its commands; this only asks it.

function __bulkhead_complete
    set -l words (commandline -opc)
    set -l token (commandline -ct)
    set -l typed (string unescape -- "$token")
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    command -q $program; or return
    set -l lines (command $program __complete -- $words[2..] "$typed" 2>/dev/null)

    switch "$lines[1]"
        case files
            # For a command that it does not know, fish offers files.
            complete -C "__bulkhead_unknown $token"
        case folders
            complete -C "__bulkhead_unknown $token" | string match -r '^[^\t]*/(?=\t|$)'
        case words
            string join \n -- $lines[2..]
    end
end

complete -c bulkhead -f -a '(__bulkhead_complete)'
