package offsets

import "math/bits"

// MaxNumber is the largest that Numbers holds.
const MaxNumber = 1<<15 - 1

// Numbers gives each offset a small number, which is 0 at first. It keeps a set
// for each binary digit, so it is as compact as they are, and is stored as they are.
type Numbers struct {
	digits  []Set
	tracked bool
}

// At returns an offset's number, and where the run of that number ends.
func (n *Numbers) At(offset int64) (number int, end int64) {
	end = None
	for digit := range n.digits {
		in, next := n.digits[digit].At(offset)
		if end = min(end, next); in {
			number |= 1 << digit
		}
	}
	return number, end
}

// Put gives offsets a number, or MaxNumber if that is less.
func (n *Numbers) Put(r Range, number int) {
	number = min(number, MaxNumber)
	n.widen(bits.Len(uint(number)))
	for digit := range n.digits {
		if number>>digit&1 == 1 {
			n.digits[digit].Add(r)
		} else {
			n.digits[digit].Remove(r)
		}
	}
}

func (n *Numbers) widen(digits int) {
	for len(n.digits) < digits {
		if n.digits = append(n.digits, Set{}); n.tracked {
			n.digits[len(n.digits)-1].Track()
		}
	}
}

// Track is Set's. Call it first.
func (n *Numbers) Track() { n.tracked = true }

// Changes is Set's, for each digit.
func (n *Numbers) Changes(visit func(digit byte, first int64, value []byte)) {
	for digit := range n.digits {
		n.digits[digit].Changes(func(first int64, value []byte) { visit(byte(digit), first, value) })
	}
}

// Load is Set's, for one digit.
func (n *Numbers) Load(digit byte, first int64, value []byte) error {
	if MaxNumber>>digit == 0 {
		return ErrUnreadable
	}
	n.widen(int(digit) + 1)
	return n.digits[digit].Load(first, value)
}
