//! Tidying one page of a sync, in which later entries may supersede earlier ones.

use std::collections::{HashMap, HashSet};

use fanfare_model::UserId;
use fanfare_shard::log::{Detail, Effect, Entry, Kind, Settings};

use crate::Item;

/// Oldest first, each entry with what it shows as.
pub type Shown = Vec<(Entry, Option<Item>)>;

/// Leaves out the messages that are taken away again within the page.
pub fn tidy(user: UserId, mut page: Shown) -> Vec<Item> {
    let mut withdrawn = HashSet::new();
    let mut cleared = HashSet::new();
    for (entry, item) in page.iter_mut().rev() {
        match entry.kind.effect() {
            Effect::Adds { .. } => drop(
                item.take_if(|_| withdrawn.contains(&entry.id) || cleared.contains(&entry.peer)),
            ),
            Effect::Withdraws => drop(withdrawn.insert(entry.id)),
            Effect::Clears => drop(cleared.insert(entry.peer)),
            Effect::Informs | Effect::Unknown => {}
        }
    }
    correct_unread_counts(user, &mut page);
    page.into_iter().filter_map(|(_, item)| item).collect()
}

/// Also leaves out what only undoes something, since this device holds nothing yet.
pub fn tidy_for_a_new_device(user: UserId, mut page: Shown) -> Vec<Item> {
    let mut has_settings = HashSet::new();
    for (entry, item) in page.iter_mut().rev() {
        item.take_if(|_| match entry.kind {
            Kind::Clear => true,
            Kind::Settings => {
                !has_settings.insert(entry.peer)
                    || entry.detail == Detail::Settings(Settings::default())
            }
            _ => false,
        });
    }
    tidy(user, page)
}

/// A read mark's count must not include messages that have gone since, which the device never gets.
fn correct_unread_counts(user: UserId, page: &mut Shown) {
    let mut places = HashMap::new();
    let mut unseen = Vec::<Entry>::new();
    for (entry, item) in page {
        match (entry.kind.effect(), item) {
            (Effect::Adds { .. }, item) => {
                places.insert(entry.id, entry.key());
                unseen.extend((item.is_none() && entry.is_incoming(user)).then_some(*entry));
            }
            (Effect::Withdraws, _) => unseen.retain(|other| other.id != entry.id),
            (Effect::Clears, _) => unseen.retain(|other| other.peer != entry.peer),
            (_, Some(Item::Read { unread, .. })) => {
                let is_counted = |other: &&Entry| {
                    other.peer == entry.peer && Some(&other.key()) > places.get(&entry.id)
                };
                *unread = unread.saturating_sub(unseen.iter().filter(is_counted).count() as u32);
            }
            _ => {}
        }
    }
}
