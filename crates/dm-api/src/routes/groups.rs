//! Groups and their members. Their messages go through the routes of any conversation.

use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use fanfare_chat::groups::{self, Change, Created};
use fanfare_http::page::{Page, PageQuery};
use fanfare_http::{Idempotency, Json, OptionalJson, Path, Problem, Query, Result, auth};
use fanfare_model::messaging::{GroupDetails, GroupPatch, GroupRequest, Role};
use fanfare_model::{Timestamp, UserId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::app::{App, Routes, Shared};
use crate::devices::Client;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_group))
        .routes(routes!(get_group, patch_group, end_group))
        .routes(routes!(put_member, remove_member))
        .routes(routes!(list_groups))
}

#[derive(Serialize, ToSchema)]
struct Group {
    /// Use it as `recipient_id` and `peer_id`.
    id: UserId,
    #[serde(flatten)]
    details: GroupDetails,
    /// In the order in which they joined.
    members: Vec<GroupMember>,
}

#[derive(Serialize, ToSchema)]
struct GroupMember {
    user_id: UserId,
    role: Role,
    joined_at: Timestamp,
}

impl From<groups::Group> for Group {
    fn from(
        groups::Group {
            id,
            details,
            members,
        }: groups::Group,
    ) -> Self {
        let shown = |member: groups::Member| GroupMember {
            user_id: member.user,
            role: member.role,
            joined_at: member.joined_at,
        };
        Self {
            id,
            details,
            members: members.into_iter().map(shown).collect(),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct NewGroup {
    #[serde(flatten)]
    group: Group,
    /// Those whom the owner may not write to. A device is not told.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    not_added: Option<Vec<UserId>>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ByQuery {
    /// Makes the change this user's, and applies the roles: 403 `not_allowed`. Without it the backend acts.
    by: Option<UserId>,
}

/// Whose change it is. A device's is always its user's.
struct By(Option<UserId>);

impl<S: Sync> FromRequestParts<S> for By {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Query(ByQuery { by }) = Query::from_request_parts(parts, state).await?;
        let Ok(client) = Client::from_request_parts(parts, state).await;
        client.actor(by).map(Self)
    }
}

/// Make a group
///
/// The owner adds the others, and is checked as if they wrote to each.
#[utoipa::path(
    post, path = "/v1/groups", security(("key" = ["write"])), request_body = GroupRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "Scoped to the owner, for 30 days")),
    responses((status = 201, body = NewGroup, description = "The group")),
)]
async fn create_group(
    _: auth::Write,
    State(app): Shared,
    Idempotency(key): Idempotency,
    client: Client,
    Json(request): Json<GroupRequest>,
) -> Result<(StatusCode, Json<NewGroup>)> {
    client.check_acts_for(request.owner_id, "owner_id")?;
    client.pay_for_invitations(request.invited()?.len())?;
    let Created { group, not_added } = app.chat.groups.create(&request, key.as_ref()).await?;
    Ok((
        StatusCode::CREATED,
        Json(NewGroup {
            group: group.into(),
            not_added: (!client.is_device()).then_some(not_added),
        }),
    ))
}

/// Get a group and its members
#[utoipa::path(
    get, path = "/v1/groups/{id}", security(("key" = ["read"])), params(("id" = UserId, Path)),
    responses((status = 200, body = Group, description = "404 once it has ended")),
)]
async fn get_group(
    _: auth::Read,
    State(app): Shared,
    Path(id): Path<UserId>,
) -> Result<Json<Group>> {
    Ok(Json(app.chat.groups.get(id).await?.into()))
}

/// Change a group's name, picture or data
#[utoipa::path(
    patch, path = "/v1/groups/{id}", security(("key" = ["write"])),
    params(("id" = UserId, Path), ByQuery), request_body = GroupPatch,
    responses(
        (status = 200, body = Group, description = "The group, for a key that also has `read`"),
        (status = 204, description = "Changed, for a key without `read`"),
    ),
)]
async fn patch_group(
    _: auth::Write,
    State(app): Shared,
    Path(id): Path<UserId>,
    By(by): By,
    caller: auth::Caller,
    Json(patch): Json<GroupPatch>,
) -> Result<Response> {
    app.chat
        .groups
        .change(id, by, Change::Details(patch))
        .await?;
    Ok(if caller.may_read() {
        Json(Group::from(app.chat.groups.get(id).await?)).into_response()
    } else {
        StatusCode::NO_CONTENT.into_response()
    })
}

/// End a group
///
/// Its members keep its messages.
#[utoipa::path(
    delete, path = "/v1/groups/{id}", security(("key" = ["write"])), params(("id" = UserId, Path), ByQuery),
    responses((status = 204, description = "Ended")),
)]
async fn end_group(
    _: auth::Write,
    State(app): Shared,
    Path(id): Path<UserId>,
    By(by): By,
) -> Result<StatusCode> {
    change_for_good(&app, id, by, Change::End).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MemberRequest {
    /// A new member's is `member` by default. With `owner`, the former owner becomes an admin.
    role: Option<Role>,
}

/// Add a member, or give one a role
///
/// 409 `group_full` at 256 members. With `by`, it is also refused as a message to that user would be.
#[utoipa::path(
    put, path = "/v1/groups/{id}/members/{user}", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("user" = UserId, Path), ByQuery), request_body = Option<MemberRequest>,
    responses((status = 204, description = "A member")),
)]
async fn put_member(
    _: auth::Write,
    State(app): Shared,
    Path((id, user)): Path<(UserId, UserId)>,
    By(by): By,
    OptionalJson(MemberRequest { role }): OptionalJson<MemberRequest>,
) -> Result<StatusCode> {
    app.chat
        .groups
        .change(id, by, Change::Put { user, role })
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Remove a member, or leave
///
/// An owner is followed by the earliest admin, or else by the earliest member.
#[utoipa::path(
    delete, path = "/v1/groups/{id}/members/{user}", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("user" = UserId, Path), ByQuery),
    responses((status = 204, description = "Not a member")),
)]
async fn remove_member(
    _: auth::Write,
    State(app): Shared,
    Path((id, user)): Path<(UserId, UserId)>,
    By(by): By,
) -> Result<StatusCode> {
    change_for_good(&app, id, by, Change::Remove(user)).await
}

/// No restore may undo it.
async fn change_for_good(
    app: &App,
    id: UserId,
    by: Option<UserId>,
    change: Change,
) -> Result<StatusCode> {
    app.chat.groups.change(id, by, change).await?;
    app.journal.flush(Some(id.shard())).await;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
struct Membership {
    group_id: UserId,
    role: Role,
}

/// List a user's groups
#[utoipa::path(
    get, path = "/v1/users/{id}/groups", security(("key" = ["read"])), params(("id" = UserId, Path), PageQuery),
    responses((status = 200, body = Page<Membership>, description = "By id")),
)]
async fn list_groups(
    _: auth::Read,
    State(app): Shared,
    Path(user): Path<UserId>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<Membership>>> {
    let load = |after, limit| app.chat.groups.of_user(user, after, limit);
    let page = page.fetch(load, |membership| membership.group).await?;
    Ok(Json(page.map(|membership| Membership {
        group_id: membership.group,
        role: membership.role,
    })))
}
