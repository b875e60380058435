//! Who may change what in a group, and what its members are told. Nothing here reads or writes.

use fanfare_model::journal::Departure;
use fanfare_model::messaging::{
    ChangeKind, GroupChange, GroupDetails, GroupPatch, MAX_MEMBERS, Notification, NotificationKind,
    Role,
};
use fanfare_model::{Fingerprint, Invalid, MessageId, Timestamp, UserId, json};

use super::locked::LockedGroup;
use super::member::Member;
use crate::fan_out::{Event, What};
use crate::{Error, Result};

pub enum Change {
    /// Adds the user if need be. Without a role, a member keeps theirs.
    Put {
        user: UserId,
        role: Option<Role>,
    },
    Remove(UserId),
    Details(GroupPatch),
    End,
}

/// A group while one caller changes it.
#[derive(Clone)]
pub struct Changing {
    pub group: LockedGroup,
    /// `None` once it has ended.
    pub details: Option<GroupDetails>,
    /// `None` for the backend.
    pub by: Option<UserId>,
    /// Those who go, each with when.
    pub departed: Vec<(Member, Timestamp)>,
    pub journal: Vec<Departure>,
    pub told: Vec<ChangeKind>,
}

impl Changing {
    pub fn new(group: LockedGroup, details: Option<GroupDetails>, by: Option<UserId>) -> Self {
        Self {
            group,
            details,
            by,
            departed: Vec::new(),
            journal: Vec::new(),
            told: Vec::new(),
        }
    }

    /// The first is the owner.
    pub fn found(&mut self, users: &[UserId]) {
        for (index, &user) in users.iter().enumerate() {
            self.join(
                user,
                if index == 0 {
                    Role::Owner
                } else {
                    Role::Member
                },
            );
        }
        self.tell(ChangeKind::Created, users.to_vec(), MessageId::generate());
    }

    /// Removing and ending are harmless to repeat, and are never refused for a backlog.
    pub fn apply(&mut self, change: &Change) -> Result<()> {
        match (change, &self.details) {
            (Change::Remove(_) | Change::End, None) => Ok(()),
            (_, None) => Err(Error::NoSuchGroup),
            (&Change::Remove(user), _) => self.remove(user),
            (Change::End, _) => self.needs(Role::Owner).map(|()| self.end()),
            _ if self.group.is_behind() => Err(Error::GroupBehind),
            (&Change::Put { user, role }, _) => self.put(user, role),
            (Change::Details(patch), Some(old)) => {
                self.needs(Role::Admin)?;
                let new = patch.apply(old)?;
                if json::to_vec(&new) != json::to_vec(old) {
                    self.details = Some(new);
                    self.tell(ChangeKind::Details, Vec::new(), MessageId::generate());
                }
                Ok(())
            }
        }
    }

    fn put(&mut self, user: UserId, role: Option<Role>) -> Result<()> {
        let present = self.group.member(user).map(|member| member.role);
        let wanted = role.or(present).unwrap_or(Role::Member);
        let gives_role = wanted != present.unwrap_or(Role::Member);
        self.needs(if gives_role { Role::Owner } else { Role::Admin })?;
        match present {
            Some(Role::Owner) if gives_role => {
                return Err(Invalid::field(
                    "role",
                    "a group needs an owner: make another member the owner instead",
                )
                .into());
            }
            Some(_) => {}
            None if self.group.members.len() >= MAX_MEMBERS => return Err(Error::GroupFull),
            None => {
                self.join(user, Role::Member);
                self.tell(ChangeKind::Added, vec![user], MessageId::generate());
            }
        }
        if gives_role {
            self.give_role(user, wanted, MessageId::generate());
        }
        Ok(())
    }

    fn remove(&mut self, user: UserId) -> Result<()> {
        let member = self.group.member(user);
        if self.by != Some(user) {
            let has_role = member.is_some_and(|member| member.role > Role::Member);
            self.needs(if has_role { Role::Owner } else { Role::Admin })?;
        }
        if let Some(member) = member {
            self.take_out(member);
        }
        Ok(())
    }

    /// Whatever the roles say. The ids of its messages are the same if a restore has it done again.
    pub fn take_out(&mut self, member: Member) {
        let Member {
            user,
            role,
            joined_at,
        } = member;
        let group = self.group.id;
        let id = |what: &str| MessageId::derived_from(&(what, group, user, joined_at));
        let kind = if self.by == Some(user) {
            ChangeKind::Left
        } else {
            ChangeKind::Removed
        };
        let at = self.tell(kind, vec![user], id("departure"));
        self.group.members.retain(|other| other.user != user);
        self.departed.push((member, at));
        self.note_in_journal(Some(user), at);

        let earliest = |role| self.group.members.iter().find(|other| other.role == role);
        match earliest(Role::Admin).or(earliest(Role::Member)) {
            _ if role != Role::Owner => {}
            Some(&Member { user: heir, .. }) => self.give_role(heir, Role::Owner, id("succession")),
            None => self.details = None,
        }
    }

    pub fn end(&mut self) {
        let at = self.tell(
            ChangeKind::Ended,
            Vec::new(),
            MessageId::derived_from(&("end", self.group.id)),
        );
        self.departed
            .extend(self.group.members.drain(..).map(|member| (member, at)));
        self.details = None;
        self.note_in_journal(None, at);
    }

    /// A former owner becomes an admin.
    fn give_role(&mut self, user: UserId, role: Role, id: MessageId) {
        let mut changed = vec![user];
        for member in &mut self.group.members {
            if member.user == user {
                member.role = role;
            } else if (member.role, role) == (Role::Owner, Role::Owner) {
                member.role = Role::Admin;
                changed.push(member.user);
            }
        }
        self.tell(ChangeKind::Role, changed, id);
    }

    fn join(&mut self, user: UserId, role: Role) {
        let joined_at = self.group.tick();
        self.group.members.push(Member {
            user,
            role,
            joined_at,
        });
    }

    fn needs(&self, role: Role) -> Result<()> {
        match self.by.map(|user| self.group.member(user)) {
            None => Ok(()),
            Some(Some(member)) if member.role >= role => Ok(()),
            Some(_) if role == Role::Owner => {
                Err(Error::NotAllowed("only the group's owner can do this"))
            }
            Some(_) => Err(Error::NotAllowed(
                "only the group's owner and its admins can do this",
            )),
        }
    }

    /// Sends a message to those who are members now, and returns its time.
    fn tell(&mut self, change: ChangeKind, user_ids: Vec<UserId>, id: MessageId) -> Timestamp {
        let (group, sent_at) = (self.group.id, self.group.tick());
        let content = GroupChange {
            change,
            user_ids,
            by: self.by,
        }
        .message_from(group);
        let event = Event {
            recipients: self.group.users(),
            peer: group,
            id,
            author: group,
            sent_at,
            what: What::Message {
                client_ref: None,
                fingerprint: Fingerprint::REMOVED,
            },
            hint: Notification::new(NotificationKind::GroupChange, Vec::new(), id, group)
                .in_group(Some(group)),
            content: json::to_vec(&content).into(),
        };
        self.group.events.push((sent_at, event));
        self.told.push(change);
        sent_at
    }

    fn note_in_journal(&mut self, user_id: Option<UserId>, at: Timestamp) {
        self.journal.push(Departure {
            group_id: self.group.id,
            user_id,
            by: self.by,
            at,
        });
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_group_has_one_owner_until_it_ends_and_a_refusal_changes_nothing(
            steps in prop::collection::vec((prop::option::of(0..5_u64), 0..5_u64, 0..6_u8), 0..30),
        ) {
            let group = LockedGroup::new(UserId(9), Timestamp::now());
            let mut changing = Changing::new(group, Some(GroupDetails::default()), None);
            changing.found(&[0, 1, 2].map(UserId));
            for (by, user, kind) in steps {
                let (before, user) = (changing.group.clone(), UserId(user));
                changing.by = by.map(UserId);
                let change = match kind {
                    0..3 => Change::Put { user, role: Some(Role::from_code(kind)) },
                    3 => Change::Put { user, role: None },
                    _ => Change::Remove(user),
                };
                let is_refused = changing.apply(&change).is_err();
                let after = &changing.group;
                let is_told = after.events.len() > before.events.len();
                prop_assert_eq!(is_told, after.members != before.members);
                prop_assert!(!(is_refused && is_told));
                let owners = after.members.iter().filter(|member| member.role == Role::Owner);
                prop_assert_eq!(owners.count(), usize::from(changing.details.is_some()));
                prop_assert!(after.events.iter().tuple_windows().all(|(first, next)| first.0 < next.0));
            }
        }
    }
}
