package cli_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestMistakesSayWhatToTry(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	sh := shell{t, other.URL}
	for command, mention := range map[string]string{
		"prodce a --format csv":                     "did you mean 'millrace produce'?",
		"topic ls":                                  "did you mean 'millrace topic list'?",
		"sub frobnicate":                            "delete, describe, list, pause, resume, seek",
		"topic create":                              "For example: millrace topic create",
		"topic create a b":                          `unexpected argument "b"`,
		"topic create a -c x":                       "key=value",
		"topic alter a":                             "nothing to change",
		"topic list -o yaml":                        "table, json",
		"topic list -N public":                      "tenant/namespace",
		"topic list --server ftp://127.0.0.1":       "HOST:PORT",
		"produce a --dealy 5m":                      "unknown flag: --dealy",
		"produce a --key-field id":                  "--format jsonl or csv",
		"produce a --decimal comma":                 "--format csv",
		"produce a --encoding klingon":              "windows-1252",
		"produce a --format csv -k x --key-field y": "not both",
		"produce a -H x":                            "k=v",
		"consume a --from yesterday":                "-1h",
		"consume a --from -5":                       "-1h",
		"consume a -n 0":                            "positive",
		"produce a --tombstones -k x":               "one a line",
		"produce a --tombstones --format csv":       "--key-field",
		"produce a --transaction-timeout 1m":        "needs --transaction",
		"topic trim a":                              "--before is missing",
		"topic trim a --before start":               "nothing comes before",
		"txn list x --hanging":                      "only with --topic",
		"txn abort":                                 "either",
		"txn abort x --topic a -p 0 --producer 1":   "either",
		"txn abort --topic a --producer 1":          "partition",
		"txn resolve x":                             "--commit or --abort",
		"txn resolve x --commit --abort":            "--commit or --abort",
		"produce a --priority 10":                   "0 to 9",
		"produce a --delay -1s":                     "positive",
		"produce a --deliver-at 5":                  "takes a time",
		"produce a --id-field id":                   "--format",
		"consume a --where x=":                      "position 3",
		"consume a --where=":                        "blank",
		"consume a --sub x --group y":               "group",
		"sub create a":                              "--topic or --pattern",
		"queue create a --type fanout":              "key-shared",
		"queue create a --webhook-timeout 1s":       "--webhook URL",
		"sub seek a":                                "--to is missing",
	} {
		sh.fails("", command, 2, mention, "--help")
	}
	sh.fails("", "produce a hello", 1, `no file "hello"`, "echo")
	sh.fails("", "topic list", 1, "something else answered", "--server")
	other.Close()
	sh.fails("a\n", "produce a", 1, other.URL, "millrace serve", "MILLRACE_SERVER", "Nothing was published")
}

func TestSomeCommandsNeedNoServer(t *testing.T) {
	sh := shell{t, "127.0.0.1:0"}
	wantMentions(t, sh.run("version"), "millrace ", "go1.")
	wantMentions(t, sh.run("completion bash"), "__start_millrace")
	wantMentions(t, sh.run("topic create --help"), "Examples:")
	want := `{"line":2,"key":"7","value":"{\"id\":7}","headers":[]}` + "\n"
	if got := sh.pipe("id\n7\n", "produce a --format csv --key-field id --dry-run -o json"); got != want {
		t.Errorf("a dry run printed %s, want %s", got, want)
	}
}
