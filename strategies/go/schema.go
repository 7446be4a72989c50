package reseat

import (
	"cmp"
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"strings"
)

type object = map[string]any

// argsSchema is the JSON Schema of a plugin's arguments, with those that the host reads.
func argsSchema(defaults any) string {
	schema := schemaOf(reflect.ValueOf(defaults))
	if properties, ok := schema["properties"].(object); ok {
		maps.Copy(properties, object{"namespaces": object{}, "labelSelector": object{}})
	}
	text, err := json.Marshal(schema)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func schemaOf(value reflect.Value) object {
	kind := value.Type()
	ofElement := func() object { return schemaOf(reflect.Zero(kind.Elem())) }
	switch reflect.New(kind).Interface().(type) {
	case encoding.TextUnmarshaler:
		return object{"type": "string"}
	case json.Unmarshaler:
		return object{}
	}
	switch {
	case value.CanInt():
		return object{"type": "integer"}
	case value.CanUint():
		return object{"type": "integer", "minimum": 0}
	case value.CanFloat():
		return object{"type": "number"}
	}
	switch kind.Kind() {
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.String:
		return object{"type": "string"}
	case reflect.Pointer:
		if !value.IsNil() {
			return schemaOf(value.Elem())
		}
		return ofElement()
	case reflect.Slice, reflect.Array:
		return object{"type": "array", "items": ofElement()}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": ofElement()}
	case reflect.Struct:
		return schemaOfFields(value)
	default:
		return object{}
	}
}

func schemaOfFields(value reflect.Value) object {
	properties, required := object{}, []string{}
	for _, field := range reflect.VisibleFields(value.Type()) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || field.Anonymous || name == "-" {
			continue
		}
		name = cmp.Or(name, field.Name)
		own, err := value.FieldByIndexErr(field.Index)
		if err != nil {
			own = reflect.Zero(field.Type)
		}
		schema := schemaOf(own)
		if description := field.Tag.Get("description"); description != "" {
			schema["description"] = description
		}
		properties[name] = schema
		if own.IsZero() && own.Kind() != reflect.Pointer && !strings.Contains(options, "omit") {
			required = append(required, name)
		}
	}
	return object{"type": "object", "additionalProperties": false, "properties": properties, "required": required}
}
