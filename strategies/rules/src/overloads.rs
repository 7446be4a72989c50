//! Finds the signature that a call of a function has, and so the type of its result.

use crate::{
    fault::Fault,
    language::{SIGNATURES, Signature},
    types::Type,
};

fn element_of(list: &Type) -> Type {
    match list {
        Type::List(element) => Type::clone(element),
        _ => Type::Dyn,
    }
}

/// The type that a word of `signatures.txt` stands for, in a call whose first operand is of the type `first`.
fn named(word: &'static str, first: &Type) -> Type {
    use Type::*;
    match word {
        "bool" => Bool,
        "bytes" => Bytes,
        "double" => Double,
        "duration" => Duration,
        "int" => Int,
        "string" => String,
        "timestamp" => Timestamp,
        "uint" => Uint,
        "list" => Type::list(Dyn),
        "strings" => Type::list(String),
        "map" => Map(Dyn.into(), Dyn.into()),
        "query" => Map(String.into(), Type::list(String).into()),
        "optional" => Type::optional(Dyn),
        "same" => first.clone(),
        "element" => element_of(first),
        "any" => Dyn,
        _ => Opaque(word),
    }
}

fn admits(word: &'static str, found: &Type, first: &Type) -> bool {
    use Type::*;
    let is_list_of = |is_such: fn(&Type) -> bool| matches!(found, List(element) if **element == Dyn || element.is_number() || is_such(element));
    match word {
        _ if *found == Dyn => true,
        "number" => found.is_number(),
        "int" => *found == Int,
        "numbers" => is_list_of(|element| *element == Duration),
        // Not a quantity, which would be ordered as text.
        "ordered" => {
            is_list_of(|element| matches!(element, Bool | Bytes | Duration | String | Timestamp))
        }
        _ => named(word, first).join(found).is_some(),
    }
}

fn fits(signature: &Signature, is_method: bool, types: &[Type]) -> bool {
    let required = signature.takes.iter().filter(|words| !words.ends_with('?'));
    signature.is_method == is_method
        && (required.count()..=signature.takes.len()).contains(&types.len())
        && signature.takes.iter().zip(types).all(|(words, found)| {
            let mut words = words.trim_end_matches('?').split('|');
            words.any(|word| admits(word, found, &types[0]))
        })
}

/// `types` begin with that of the receiver. The function exists.
pub fn result_of(name: &str, is_method: bool, types: &[Type]) -> Result<Type, Fault> {
    let named_so = || SIGNATURES.iter().filter(|known| known.name == name);
    let Some(signature) = named_so().find(|known| fits(known, is_method, types)) else {
        let mut given = Vec::from_iter(types.iter().map(ToString::to_string));
        let receiver = is_method.then(|| format!("<{}>.", given.remove(0)));
        let has = |wanted: &Type| {
            types
                .iter()
                .any(|found| [found, &element_of(found)].contains(&wanted))
        };
        let hint = if has(&Type::QuantityText) {
            "read a quantity with quantity(), and "
        } else if matches!(types.first(), Some(Type::Optional(_))) {
            "give it a default with .orValue(...), and "
        } else {
            ""
        };
        let spellings = Vec::from_iter(named_so().map(|known| known.spelling));
        return Err(Fault::new(
            format!(
                "{name} takes other types than {}{name}({})",
                receiver.unwrap_or_default(),
                given.join(", ")
            ),
            format!("{hint}write {}", spellings.join(" or ")),
        ));
    };
    let first = types.first().unwrap_or(&Type::Dyn);
    Ok(match name {
        "optional.of" | "optional.ofNonZeroValue" => Type::optional(first.clone()),
        "first" | "last" => Type::optional(element_of(first)),
        _ => named(signature.gives, first),
    })
}
