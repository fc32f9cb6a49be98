//! The categories of the tool interface's variables.

use super::{Outcome, Tools, at, give_index, initialised, offer, offer_text};
use crate::prelude::*;

/// The names and descriptions. The first holds the others.
const CATEGORIES: [(&str, &str); 4] = [
    ("tramline", "all of Tramline's variables"),
    ("settings", "the settings of this rank"),
    ("messages", "what this rank has sent, and what it holds"),
    ("providers", "the counters of each provider that this rank has used"),
];

/// The indices of what one category holds.
#[derive(Default)]
struct Members {
    control: Vec<c_int>,
    performance: Vec<c_int>,
    categories: Vec<c_int>,
}

fn members(tools: &Tools, category: c_int) -> Outcome<Members> {
    let counters = |of_providers: bool| {
        let all = (0..).zip(&tools.performance.0);
        all.filter(|(_, variable)| variable.provider.is_some() == of_providers)
            .map(|(index, _)| index)
            .collect()
    };
    Ok(match at(&CATEGORIES, category)?.0 {
        "tramline" => Members { categories: (1..CATEGORIES.len() as c_int).collect(), ..Members::default() },
        "settings" => {
            Members { control: (0..tools.control.rows().len() as c_int).collect(), ..Members::default() }
        }
        name => Members { performance: counters(name == "providers"), ..Members::default() },
    })
}

fn list(category: c_int, len: c_int, out: ArrayMut<c_int>, kind: fn(Members) -> Vec<c_int>) -> c_int {
    initialised(|tools| Ok(out.write(kind(members(tools, category)?).into_iter().take(size(len, "len")?))?))
}

pub fn t_category_get_num(number: Ptr<c_int>) -> c_int {
    initialised(|_| Ok(number.set(CATEGORIES.len() as c_int)?))
}

pub fn t_category_get_index(name: Text, index: Ptr<c_int>) -> c_int {
    initialised(|_| {
        let name = name.text()?;
        give_index(CATEGORIES.iter().position(|(title, _)| title.as_bytes() == name), index)
    })
}

pub fn t_category_get_info(
    category: c_int,
    name: TextMut,
    name_len: Ptr<c_int>,
    description: TextMut,
    description_len: Ptr<c_int>,
    control: Ptr<c_int>,
    performance: Ptr<c_int>,
    categories: Ptr<c_int>,
) -> c_int {
    initialised(|tools| {
        let (members, (title, text)) = (members(tools, category)?, at(&CATEGORIES, category)?);
        offer_text(name, name_len, title)?;
        offer_text(description, description_len, text)?;
        offer(control, members.control.len() as c_int)?;
        offer(performance, members.performance.len() as c_int)?;
        Ok(offer(categories, members.categories.len() as c_int)?)
    })
}

pub fn t_category_get_cvars(category: c_int, len: c_int, out: ArrayMut<c_int>) -> c_int {
    list(category, len, out, |members| members.control)
}

pub fn t_category_get_pvars(category: c_int, len: c_int, out: ArrayMut<c_int>) -> c_int {
    list(category, len, out, |members| members.performance)
}

pub fn t_category_get_categories(category: c_int, len: c_int, out: ArrayMut<c_int>) -> c_int {
    list(category, len, out, |members| members.categories)
}

pub fn t_category_get_events(category: c_int, len: c_int, out: ArrayMut<c_int>) -> c_int {
    list(category, len, out, |_| Vec::new())
}

pub fn t_category_get_num_events(category: c_int, number: Ptr<c_int>) -> c_int {
    initialised(|_| Ok(at(&CATEGORIES, category).map(|_| number.set(0))??))
}

/// The categories change only by gaining a provider's variables.
pub fn t_category_changed(update: Ptr<c_int>) -> c_int {
    initialised(|tools| {
        tools.performance.refresh();
        Ok(update.set(tools.performance.0.len() as c_int)?)
    })
}
