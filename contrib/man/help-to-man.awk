# Turns the text of --help into a man page. See `generate` for the variables.

function escaped(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/`/, "\\(ga", text)
    return "\\&" text
}

function verbatim(wanted) {
    if (wanted != in_verbatim)
        print wanted ? ".EX" : ".EE"
    in_verbatim = wanted
}

NR == 1 {
    printf ".TH %s %s %s \"%s\"\n.nh\n.ad l\n", toupper(name), section, date, version
    printf ".SH NAME\n%s \\- %s\n", name, escaped(summary)
    printf ".SH SYNOPSIS\n%s\n.SH DESCRIPTION\n", escaped(substr($0, length("Usage: ") + 1))
    next
}

/^$/ {
    after_blank = 1
    next
}

# A heading is a short line that ends in a colon, after a blank line.
after_blank && /^[A-Z][^.:]*:$/ && length($0) < 60 {
    verbatim(0)
    print ".SH " escaped(toupper(substr($0, 1, length($0) - 1)))
    after_blank = in_flag = in_body = 0
    next
}

/^(  -[A-Za-z], |      )--[a-z]/ {
    verbatim(0)
    sub(/^ +/, "")
    gap = index($0 "  ", "  ")
    print ".TP\n\\fB" escaped(substr($0, 1, gap - 1)) "\\fR"
    $0 = substr($0, gap)
    in_flag = 1
}

{
    if (after_blank && in_body)
        print in_verbatim ? "" : ".PP"
    after_blank = 0
    in_body = 1
    verbatim(!in_flag && /^  /)
    sub(in_flag ? "^ +" : "^  ", "")
    if ($0 != "" || in_verbatim)
        print escaped($0)
}

END {
    verbatim(0)
    gsub(/ /, ", ", see_also)
    print ".SH SEE ALSO\n" escaped(see_also)
}
