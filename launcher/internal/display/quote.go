package display

import (
	"strconv"
	"strings"

	"github.com/hashicorp/go-multierror"
)

// Quote is for a name that must stay exact, such as that of a file: it escapes what Plain would drop.
func Quote(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) || !strings.ContainsFunc(text, strconv.IsPrint) {
		return strconv.Quote(text)
	}
	return strings.ToValidUTF8(text, "?")
}

// ShellWords writes arguments so that a shell would read them back.
func ShellWords(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		switch quoted := Quote(arg); {
		case arg != "" && strings.Trim(arg, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-") == "":
			words[i] = arg
		case arg == "" || quoted == arg:
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		default:
			quoted = strconv.Quote(arg)
			words[i] = "$'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// OneLine joins errors into one that prints on one line, or returns nil if all are nil.
func OneLine(errs ...error) error {
	joined := multierror.Append(nil, errs...)
	joined.ErrorFormat = func(all []error) string {
		texts := make([]string, len(all))
		for i, err := range all {
			texts[i] = Quote(err.Error())
		}
		return strings.Join(texts, "; ")
	}
	return joined.ErrorOrNil()
}
