package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/unjam-dev/unjam/internal/exit"
	"github.com/unjam-dev/unjam/internal/finding"
	"github.com/unjam-dev/unjam/internal/ops"
	"github.com/unjam-dev/unjam/internal/place"
	"github.com/unjam-dev/unjam/internal/sys/safefile"
	"github.com/unjam-dev/unjam/internal/sys/text"
)

var (
	idPrefix     = regexp.MustCompile(`^[0-9a-fA-F]{1,16}$`)
	errNoSuchOne = errors.New("nothing matches")
)

// pickByPrefix returns the one item whose id starts with typed, in any letter case.
func pickByPrefix[T any](typed string, items []T, idOf func(T) string) (T, error) {
	var ids []string
	var picked T
	for _, item := range items {
		if id := idOf(item); typed != "" && strings.HasPrefix(id, strings.ToLower(typed)) {
			picked, ids = item, append(ids, id)
		}
	}
	switch len(ids) {
	case 0:
		return picked, fmt.Errorf("%w %q", errNoSuchOne, typed)
	case 1:
		return picked, nil
	}
	return picked, exit.Errorf(exit.Usage, "%q could be %s; type more of the id", typed, text.Some(ids, 4))
}

// surveyFor looks where the named findings can be: at each that is a path, and in the usual places for ids.
func (a *app) surveyFor(ctx context.Context, names []string) (ops.Survey, error) {
	var paths []string
	for _, name := range names {
		if !idPrefix.MatchString(name) && safefile.Exists(name) {
			paths = append(paths, name)
		}
	}
	if len(paths) > 0 && len(paths) == len(names) {
		return a.survey(ctx, paths)
	}
	survey, err := a.survey(ctx, nil)
	if err != nil || len(paths) == 0 {
		return survey, err
	}
	more, err := a.survey(ctx, paths)
	return append(survey, more...), err
}

// pickFinding resolves an id, a prefix of one, or a lock's path.
func pickFinding(survey ops.Survey, name string) (finding.Finding, error) {
	findings, prefix := survey.Findings(), name
	idOf := func(f finding.Finding) string { return string(f.ID) }
	if !idPrefix.MatchString(name) {
		p, err := place.Parse(name)
		if err != nil {
			return finding.Finding{}, exit.With(exit.Usage, err)
		}
		findings = slices.DeleteFunc(findings, func(f finding.Finding) bool { return !place.Within(f.Path, p.String()) })
		if len(findings) > 1 {
			return finding.Finding{}, exit.Errorf(exit.Usage, "%s has %d findings; name one by its id, from unjam status", p, len(findings))
		}
		if name = p.String(); len(findings) == 1 {
			return findings[0], nil
		}
		prefix = ""
	}
	f, err := pickByPrefix(prefix, findings, idOf)
	if !errors.Is(err, errNoSuchOne) {
		return f, err
	}
	var places []string
	for _, report := range survey {
		places = append(places, report.Place.String())
	}
	err = fmt.Errorf("%w %s in %s: it has gone, or is elsewhere; see unjam status, or add --at PLACE", errNoSuchOne, name, text.Some(places, 3))
	return f, explainMiss(err, survey.Problems())
}

// explainMiss adds the places that could not be read, since what was not found may be in one.
func explainMiss(miss error, problems []finding.Problem) error {
	for _, problem := range problems {
		miss = exit.Errorf(exit.Usage, "%w\ncould not read %s: %s", miss, problem.Place, problem.Message)
	}
	return miss
}
