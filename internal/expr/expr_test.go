package expr

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type row = map[string]Value

var sample = row{
	"yes": BoolValue(true), "no": BoolValue(false), "age": IntValue(17), "word": TextValue("lose"), "digits": TextValue("17"),
	"raw17": UntypedValue("17"), "raw9": UntypedValue("9"), "raw17f": UntypedValue("1.7e1"), "rawWord": UntypedValue("abc"),
	"rawTrue": UntypedValue("True"), "thing": OpaqueValue(),
}

func evaluate(t *testing.T, text string) string {
	t.Helper()
	n, err := Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	f, err := Compile(n, func(name Name) (Func[row], error) { return func(r row) Value { return r[name.String()] }, nil })
	if err != nil {
		t.Fatal(err)
	}
	var w printer
	w.literal(f(sample))
	return w.String()
}

func TestLogicHasThreeValues(t *testing.T) {
	// In this order, AND is the least of its operands, OR the greatest, and NOT the mirror.
	names, results := []string{"no", "unknown", "yes"}, []string{"FALSE", "NULL", "TRUE"}
	for i, a := range names {
		for j, b := range names {
			for text, want := range map[string]int{a + " AND " + b: min(i, j), a + " OR " + b: max(i, j), "NOT " + a: 2 - i} {
				if got := evaluate(t, text); got != results[want] {
					t.Errorf("%s is %s, want %s", text, got, results[want])
				}
			}
		}
	}
}

func TestEvaluation(t *testing.T) {
	for want, texts := range map[string][]string{
		"TRUE": {
			`yes OR yes AND no`, `NOT no AND yes`, `NOT age = 18`, `age <> 18`, `age != 18`, `age <= 17`, `age >= 17.0`, `word < 'love'`, `no < yes`,
			`age between 15 and 19 AND yes`, `age NOT BETWEEN 18 AND unknown`, `word BETWEEN 'a' AND 'm'`,
			`word IN ('win', 'lose')`, `age IN (-1, 17.0)`, `age IN (NULL, 17)`, `age NOT IN ('17')`, `raw17 IN ('x', 17)`, `rawTrue IN (TRUE, 1)`,
			`word LIKE 'l_se'`, `'12993' LIKE '12%3'`, `'_foo' LIKE '\_%' ESCAPE '\'`, `'it''s' LIKE '%''_'`, `age NOT LIKE '17'`, `'%' LIKE '%%' ESCAPE '%'`,
			`unknown IS NULL`, `thing IS NOT NULL`, `(unknown = 1) IS NULL`,
			`raw17 = 17`, `raw17 = '17'`, `raw17f = 17`, `raw9 < raw17`, `raw9 > digits`, `raw17 <> raw17f`, `raw17 < rawWord`, `rawTrue = TRUE`, `rawTrue AND yes`,
		},
		"FALSE": {
			`(yes OR yes) AND no`, `digits = 17`, `digits <> 17`, `digits > 1`, `rawWord <> 1`, `rawWord = FALSE`, `yes = 1`, `thing = thing`, `thing <> 'x'`,
			`age BETWEEN 18 AND unknown`, `age BETWEEN unknown AND 16`, `word BETWEEN 1 AND 2`, `word NOT BETWEEN 1 AND 2`,
			`word NOT IN ('lose')`, `'loose' LIKE 'l_se'`, `'1234' LIKE '12%3'`, `'bar' LIKE '\_%' ESCAPE '\'`, `word LIKE 'LOSE'`,
			`9007199254740993 = 9007199254740992`,
		},
		"NULL": {
			`unknown = unknown`, `age = NULL`, `unknown + 1`, `-unknown`, `unknown IN ('a')`, `unknown NOT IN ('a')`, `age NOT IN (1, NULL)`,
			`unknown LIKE '%'`, `unknown NOT LIKE '%'`, `age BETWEEN 1 AND unknown`, `unknown NOT BETWEEN 1 AND 2`,
			`1 / 0`, `1 % 0`, `1.0 / 0`, `1e308 * 10`, `digits + 1`, `rawWord * 2`, `NOT age`,
		},
		"17":                    {`2 + 3 * 5`, `20 - 2 - 1`, `35 / 2`, `37 % 20`, `- -age`, `+raw17`, `0x11`, `021`, `17L`, `raw9 + 8`},
		"17.5":                  {`35 / 2.`, `175E-1`, `.175e2`, `17.5f`, `raw17f + .5D`},
		"-9223372036854775808":  {`-9223372036854775808`, `-9223372036854775807 - 1`},
		"9.223372036854776e+18": {`9223372036854775807 + 1`, `-(-9223372036854775808)`, `-9223372036854775808 / -1`},
	} {
		for _, text := range texts {
			if got := evaluate(t, text); got != want {
				t.Errorf("%s is %s, want %s", text, got, want)
			}
		}
	}
}

func TestCanonicalForm(t *testing.T) {
	for text, want := range map[string]string{
		"(a=1)and((b!=2)) And\tnot(c is not null)": `a = 1 AND b <> 2 AND NOT c IS NOT NULL`,
		`(a or b) or (c or d) and (e)`:             `a OR b OR (c OR d) AND e`,
		`((a-b)-(c-d))*-(e)>+ 0x10+1e0`:            `(a - b - (c - d)) * -e > 16 + 1.0`,
		`v . "a""b" [ 0 ] not in('it''s',true)`:    `v."a""b"[0] NOT IN ('it''s', TRUE)`,
		`a not like'!%'escape'!'`:                  `a NOT LIKE '!%' ESCAPE '!'`,
		`(a between 1 and 2)=true`:                 `(a BETWEEN 1 AND 2) = TRUE`,
	} {
		if n, err := Parse(text); err != nil || n.String() != want {
			t.Errorf("%s\n got: %v %v\nwant: %s", text, n, err, want)
		}
	}
}

func TestErrorsSayWhereAndWhat(t *testing.T) {
	for text, want := range map[string]string{
		`größe = `:                 "9: expected a name or a value, found the end",
		`a == 1`:                   "4: expected a name or a value, found =",
		`a = 1 b = 2`:              "7: expected an operator or the end, found b",
		`a < b < c`:                "7: expected an operator or the end, found <",
		`(a = 1`:                   "7: expected an operator or ), found the end",
		`a = 'open`:                "5: expected a closing ' for this one",
		"a = '\xff'":               "5: expected UTF-8 between the quotes",
		`a && b`:                   "3: expected a name, a value or an operator, found '&'",
		`a NOT = 1`:                "7: expected BETWEEN, IN or LIKE, found =",
		`a IS 1`:                   "6: expected NULL, found 1",
		`a BETWEEN 1 OR 2`:         "13: expected AND, found OR",
		`a IN ()`:                  "7: expected a name or a value, found )",
		`a IN ('x' 'y')`:           "11: expected a comma or ), found 'y'",
		`a IN ("eu")`:              `7: expected a number or text in single quotes, found "eu"`,
		`a LIKE b`:                 "8: expected a pattern in single quotes, found b",
		`a LIKE 'x' ESCAPE 'ab'`:   "19: expected one character in single quotes, found 'ab'",
		`a LIKE 'x!' ESCAPE '!'`:   "8: expected a character after the escape that ends this pattern",
		`a > 10kg`:                 "5: expected a number that fits in 64 bits, found 10kg",
		`a > 9223372036854775808`:  "5: expected a number that fits in 64 bits, found 9223372036854775808",
		`a = 09`:                   "5: expected an octal number after the leading 0, found 09",
		`a AND 5`:                  "7: expected a condition, found a number",
		`'a' + 1`:                  "1: expected a number, found text",
		`a[-1]`:                    "3: expected an index such as 0, found -",
		`a.0`:                      "2: expected a field's name after the dot, or an index such as [0], found .0",
		`a.'b'`:                    "3: expected a field's name, found 'b'",
		strings.Repeat("(", 5000):  "65: it is nested more than 64 deep",
		strings.Repeat("-", 5000):  "65: it is nested more than 64 deep",
		strings.Repeat("NOT ", 99): "257: it is nested more than 64 deep",
		strings.Repeat("a.", 99):   "128: a name has more than 64 steps",
		strings.Repeat("a", 1<<20): "8193: it is 1048576 bytes long, and the limit is 8192",

		strings.Repeat("a+", 4000) + "a":             "8002: it is 16001 bytes long with standard spacing, and the limit is 8192",
		"a LIKE '%" + strings.Repeat("_", 65) + "%'": "8: this pattern has a _ among more than 64 characters between two %",
	} {
		_, err := Parse(text)
		if _, ok := errors.AsType[*SyntaxError](err); !ok || err.Error() != "at position "+want {
			t.Errorf("%.40s\n got: %v\nwant: at position %s", text, err, want)
		}
	}
}

func TestLimitsCanBeReached(t *testing.T) {
	for _, text := range []string{
		strings.Repeat("(", MaxDepth) + "yes" + strings.Repeat(")", MaxDepth),
		strings.Repeat("no OR ", 1000) + "yes",
		"'" + strings.Repeat("x", MaxLikeRun) + "' LIKE '%" + strings.Repeat("_", MaxLikeRun) + "%'",
	} {
		if got := evaluate(t, text); got != "TRUE" {
			t.Errorf("%.40s is %s", text, got)
		}
	}
}

func TestLikeAgreesWithRegularExpressions(t *testing.T) {
	of := func(pieces ...string) *rapid.Generator[[]string] {
		return rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6)
	}
	rapid.Check(t, func(t *rapid.T) {
		like := strings.Join(of("a", "é", "%", "%", "_", "!_").Draw(t, "pattern"), "")
		p, err := compilePattern(like, '!')
		if err != nil {
			t.Fatal(err)
		}
		model := regexp.MustCompile("(?s)^" + strings.NewReplacer("!_", "_", "%", ".*", "_", ".").Replace(like) + "$")
		for range 50 {
			if text := strings.Join(of("a", "é", "_", "\n", "\xc3").Draw(t, "text"), ""); p.matches(text) != model.MatchString(text) {
				t.Fatalf("%q LIKE %q is %t", text, like, p.matches(text))
			}
		}
	})
}

func TestLikeNeverBacktracks(t *testing.T) {
	// A matcher that tried each % in every place would not finish.
	p, err := compilePattern(strings.Repeat("%a_a", 500)+"%a_b%", noEscape)
	if text := strings.Repeat("a", 1<<20); err != nil || p.matches(text) || !p.matches(text+"b") {
		t.Error("wrong answer", err)
	}
}

func TestIntegersAreExactUnlessTheyOverflow(t *testing.T) {
	edges := []int64{math.MinInt64, math.MinInt64 + 1, -1 << 32, -3, -1, 0, 1, 2, 1 << 31, 1 << 32, math.MaxInt64 - 1, math.MaxInt64}
	for o, model := range map[op]func(z, x, y *big.Int) *big.Int{
		opAdd: (*big.Int).Add, opSubtract: (*big.Int).Sub, opMultiply: (*big.Int).Mul, opDivide: (*big.Int).Quo, opRemainder: (*big.Int).Rem,
	} {
		for _, x := range edges {
			for _, y := range edges {
				if y == 0 && o >= opDivide {
					continue
				}
				want := model(new(big.Int), big.NewInt(x), big.NewInt(y))
				if got, fits := calculateExactly(o, x, y); fits != want.IsInt64() || fits && got != want.Int64() {
					t.Errorf("%d %s %d = %d (fits: %t), want %s", x, operators[o].text, y, got, fits, want)
				}
			}
		}
	}
}

func TestTextSpellsOnlyDecimalNumbers(t *testing.T) {
	for want, texts := range map[Value][]string{
		IntValue(10):            {"10", "+10", "010"},
		IntValue(math.MinInt64): {"-9223372036854775808"},
		FloatValue(-0.5):        {"-.5", "-5e-1", "-0.05E+1"},
		FloatValue(1 << 63):     {"9223372036854775808"},
		{}:                      {"", "-", ".", "e5", "1e", " 1", "1 ", "0x10", "1_000", "NaN", "Inf", "1e999"},
	} {
		for _, text := range texts {
			if got := NumberValue(text); got != want {
				t.Errorf("%q is %v, want %v", text, got, want)
			}
		}
	}
}
