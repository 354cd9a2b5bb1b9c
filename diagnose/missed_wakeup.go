package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var missedWakeup = Rule{
	ID:    "missed-wakeup",
	Fault: "Another writer's change enqueued nothing, and was acted on only when a timer or a resync came round.",
	Evidence: `A reconcile that only a timer or a resync started read a change whose event was filtered, or whose kind
		is not watched. It then wrote the changed value, or restored the changed field. It is suspected where it
		wrote somewhere that such reconciles otherwise do not. The finding gives the event and the delay.`,
	Healthy: `Filtered events that nothing depended on; retries; a reconcile that writes what it always writes.`,
	Fix: `Watch what you read: Owns for children, Watches with a mapping function for the rest. Let the predicate
		pass the fields that you depend on; GenerationChangedPredicate drops label, annotation and status changes,
		and every update of a kind that has no generation.`,
	check: checkMissedWakeup,
}

// lateReaction is a write that answered a change which had woken nobody.
type lateReaction struct {
	effect
	pass       *collector.Reconcile
	news       schema.News
	confidence Confidence
}

func unheard(news schema.News) bool {
	return news.Delivery == schema.Ignored || news.Delivery == schema.Unwatched
}

func hasUnheardNews(pass *collector.Reconcile) bool {
	return slices.ContainsFunc(passNotes(pass).News, unheard)
}

func checkMissedWakeup(ix *index) (faults []*fault) {
	for _, passes := range ix.requests.all {
		if !slices.ContainsFunc(passes, hasUnheardNews) {
			continue
		}
		routine := map[place]bool{}
		for _, pass := range passes {
			if onTimer(pass) && len(passNotes(pass).News) == 0 {
				for e := range effects(pass) {
					routine[e.step()] = true
				}
			}
		}
		var late []lateReaction
		for i := 1; i < len(passes); i++ {
			pass, previous := passes[i], passes[i-1]
			retry := !succeeded(previous) || slices.ContainsFunc(previous.Calls, troubled)
			if !onTimer(pass) || !hasUnheardNews(pass) || retry || !pass.Process.Whole(previous.Start, pass.End) {
				continue
			}
			if reaction, ok := reactionIn(passes, i, routine); ok {
				late = append(late, reaction)
			}
		}
		for _, same := range groupBy(late, func(r lateReaction) string { return r.news.Object.Kind }) {
			faults = append(faults, lateFault(same))
		}
	}
	return faults
}

// reactionIn finds what passes[i] did about the news that had not woken it.
func reactionIn(passes []*collector.Reconcile, i int, routine map[place]bool) (lateReaction, bool) {
	pass := passes[i]
	// before is what the last reconcile to write did, and after what the next on a timer did.
	var before, after map[place]effect
	var wrote *collector.Reconcile
	for _, wrote = range slices.Backward(passes[max(0, i-nearby):i]) {
		if before = stepsTaken(wrote); len(before) > 0 {
			break
		}
	}
	later := first(passes[i+1:], nearby)
	if next := slices.IndexFunc(later, onTimer); next >= 0 {
		after = stepsTaken(later[next])
	}

	missed := where(pass.Notes.News, unheard)
	var suspect lateReaction
	for e := range effects(pass) {
		_, wroteBefore := before[e.step()]
		_, writesAfter := after[e.step()]
		usual := routine[e.step()] || wroteBefore && (writesAfter || after == nil && onTimer(wrote))
		for _, news := range first(missed, nearby) {
			if answers(e, news, usual) {
				return lateReaction{e, pass, news, Proven}, true
			}
		}
		if justBefore := wroteBefore && after == nil && wrote == passes[i-1]; !usual && !justBefore && !isClock(e.change) && suspect.pass == nil {
			suspect = lateReaction{e, pass, missed[0], Suspected}
		}
	}
	return suspect, suspect.pass != nil
}

// answers reports whether an effect copies a changed value, or undoes the change.
func answers(e effect, news schema.News, usual bool) bool {
	if e.object == news.Object.Named() && (news.To == "" && e.what == schema.Create || e.change.Path != "" && !usual && touches(news.Changes, e.change.Path)) {
		return true
	}
	return e.change.New != "" && !isClock(e.change) && slices.ContainsFunc(news.Changes, func(c schema.Change) bool {
		// Two counters meet by chance, and two strings do not.
		return c.New == e.change.New && (!usual || strings.ContainsAny(c.New[:1], `#"`))
	})
}

func lateFault(late []lateReaction) *fault {
	r := slices.MinFunc(late, func(a, b lateReaction) int { return cmp.Compare(a.confidence, b.confidence) })
	f := faultInPasses(r.confidence, r.pass)
	f.concern(r.news.Object)
	if r.call != nil {
		f.Site = r.call.Site
		f.citeCalls(r.call)
	}
	f.Count, f.variant = len(late), r.news.Object.Kind
	for _, each := range late {
		f.Lost += each.news.Age
	}
	fate, delay := "the controller does not watch "+r.news.Object.Kind, "until"
	f.Fix = fmt.Sprintf("watch %s: Owns for a child, or Watches with handler.EnqueueRequestsFromMapFunc.", r.news.Object.Kind)
	if r.news.Delivery == schema.Ignored {
		fate = "its event was filtered"
		f.Fix = "let this change through the predicate or the handler; GenerationChangedPredicate drops label, annotation and status changes."
	}
	if r.news.Age > 0 {
		delay = terminal.Duration(r.news.Age) + " for"
	}
	f.Summary = fmt.Sprintf("A change to %s woke nobody (%s), and waited %s a %s.", r.news.Object, fate, delay, r.pass.Triggers[0].Why)
	f.detail("They changed", newsText(r.news))
	f.detail("We then wrote", r.String())
	return f
}

// newsText says what happened to an object, and who did it.
func newsText(news schema.News) string {
	switch {
	case news.To == "":
		return "deleted"
	case news.From == "":
		return "created"
	}
	return changesBy(news.Changes)
}

func changesBy(changes []schema.Change) string {
	owned := where(changes, func(c schema.Change) bool { return c.Manager != "" && c.Op != schema.Remove })
	if len(owned) == 0 {
		return listChanges(changes)
	}
	return listChanges(changes) + ", by " + some(distinct(texts(owned, func(c schema.Change) string { return writer(c.Manager) })))
}
