package reseat

import (
	"encoding/json"
	"errors"

	hostViews "reseat.dev/reseat/internal/bindings/reseat_plugin_views"
	wit "reseat.dev/reseat/internal/types"
)

// Between the contract's types and Go's.

func each[A, B any](all []A, convert func(A) B) []B {
	converted := make([]B, len(all))
	for i, one := range all {
		converted[i] = convert(one)
	}
	return converted
}

func option[T any](value T, ok bool) wit.Option[T] {
	if ok {
		return wit.Some(value)
	}
	return wit.None[T]()
}

func pointer[T any](maybe wit.Option[T]) *T {
	if value, ok := maybe.Get(); ok {
		return &value
	}
	return nil
}

func orZero[T any](all []wit.Option[T]) []T { return each(all, wit.Option[T].Some) }

func toMap[T any](pairs []wit.Tuple2[string, T]) map[string]T {
	entries := make(map[string]T, len(pairs))
	for _, pair := range pairs {
		entries[pair.F0] = pair.F1
	}
	return entries
}

func unpack[T any](result wit.Result[T, string]) (T, error) {
	if result.Tag() == wit.ResultErr {
		return result.Ok(), errors.New(result.Err())
	}
	return result.Ok(), nil
}

func measured(result wit.Result[[]wit.Option[int64], string]) ([]*int64, error) {
	all, err := unpack(result)
	return each(all, pointer), err
}

// decode leaves the zero value for an empty text.
func decode[T any](texts []string) ([]T, error) {
	values := make([]T, len(texts))
	for i, text := range texts {
		if text == "" {
			continue
		}
		if err := json.Unmarshal([]byte(text), &values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func decodeView[T any](documents hostViews.Documents) ([]T, error) {
	distinct, err := decode[T](documents.Distinct)
	if err != nil {
		return nil, err
	}
	return each(documents.Positions, func(at uint32) T { return distinct[at] }), nil
}
