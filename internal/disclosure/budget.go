package disclosure

// budget is the work that one text may still cost in trying words against formats, which is the one costly part
// of scrubbing. It is counted in bytes that a pattern reads. What cannot be checked within it does not pass.
type budget int

const (
	// A list of nothing but credentials, as JSON in a string, takes under a third of its budget until that reaches maxBudget.
	baseBudget    = 256 << 10
	budgetPerByte = 16
	maxBudget     = 32 << 20
	tryCost       = 32 // of starting a pattern
)

func budgetFor(size int) budget { return budget(min(baseBudget+budgetPerByte*size, maxBudget)) }

func (b *budget) spend(read int) { *b -= budget(tryCost + read) }

func (b *budget) spent() bool { return *b < 0 }

// unchecked is the kind of a text whose budget was spent.
const unchecked = "unchecked"

// Flooded says why such a text does not pass.
const Flooded = "too many of its words begin like credentials for all of them to be checked"
