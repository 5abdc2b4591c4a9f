package plan

import "sync"

// DecideAll decides every situation of a round.
func DecideAll(situations []Situation) []Decision {
	decisions := make([]Decision, len(situations))
	forEach(len(situations), func(i int) { decisions[i] = Decide(&situations[i]) })
	return decisions
}

// forEach shares a large fleet between the cores. Once they are matched, situations are independent.
func forEach(count int, do func(i int)) {
	const batch = 256
	var batches sync.WaitGroup
	for first := batch; first < count; first += batch {
		batches.Go(func() {
			for i := first; i < min(first+batch, count); i++ {
				do(i)
			}
		})
	}
	for i := range min(batch, count) {
		do(i)
	}
	batches.Wait()
}
