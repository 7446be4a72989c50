module reseat.dev/reseat

go 1.25
