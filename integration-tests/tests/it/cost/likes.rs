//! What the routes of like-graph-service cost.

use fanfare_testkit::{Deployment, Servers};
use itertools::{Itertools, iproduct};

use super::{LARGE, Rows, SMALL, TRIES, too_costly, unmeasured};
use crate::counters::Setup;
use crate::likes::Graph;

#[tokio::test]
async fn no_route_of_likes_costs_more_for_a_user_or_an_item_with_ten_times_as_many() {
    use Rows::*;
    let mysql = Servers::start(&["mysql"]);
    let graph = Graph::on(
        Setup::install(
            Deployment::on(&mysql, Servers::shared()).await,
            "counters,likes",
        )
        .await,
    )
    .await;
    // Each try has a user and an item of its own, so that no cache knows them.
    for (size, attempt) in iproduct!([SMALL, LARGE], 0..TRIES) {
        let others = 10_000..10_000 + size;
        graph
            .import(others.flat_map(|other| [(size + attempt, other), (other, size + attempt)]))
            .await;
    }
    for attempt in 0..TRIES {
        graph.await_likes(LARGE + attempt, LARGE as usize).await;
    }
    // Of the items that those users like, the small owner has the first tenth and the large one the rest.
    let owner_of = |number: u64| if number < SMALL { SMALL } else { LARGE };
    let owners = (0..LARGE).map(|number| format!("{},{}", 10_000 + number, owner_of(number)));
    let file = format!("item_id,owner_id\n{}", owners.format("\n"));
    let api = &graph.service.api;
    api.post_csv("/v1/items/post/import", file)
        .await
        .expect(200);
    graph.await_idle().await;

    let routes = [
        // The first look at a user reads up to 1,000 of their likes into the cache.
        (
            "GET /v1/users/ONE/likes/post/status?ids=10001,10002,3",
            InProportion,
        ),
        ("GET /v1/users/ONE/likes/post?limit=5", Steady),
        ("GET /v1/likes/post/ONE/users?limit=5", Steady),
        ("GET /v1/engagement/post?ids=ONE&viewer=ONE", Steady),
        ("GET /v1/users/ONE/likes", InProportion),
        ("PUT /v1/likes/post/ONE/users/ONE", Steady),
        ("DELETE /v1/likes/post/ONE/users/ONE", Steady),
        (
            r#"POST /v1/likes/post/among {"ids":[ONE],"user_ids":[10001,10002,3]}"#,
            Steady,
        ),
        ("GET /v1/users/OWNER/received", Steady),
        ("GET /v1/users/OWNER/items?limit=5", Steady),
        ("GET /v1/users/OWNER/activity?limit=5", Steady),
        ("GET /v1/users/OWNER/activity/unread", Steady),
        ("POST /v1/users/OWNER/activity/read", Steady),
        (r#"PUT /v1/items/post/ONE {"owner_id":OWNER}"#, Steady),
    ];
    let fill = |template: &str, size: u64, attempt: u64| {
        template
            .replace("ONE", &(size + attempt).to_string())
            .replace("OWNER", &size.to_string())
    };
    assert_eq!(
        too_costly(&graph.setup.deployment, api, &routes, fill).await,
        [""; 0]
    );
    assert_eq!(
        unmeasured(api, "/users", &routes).await,
        ["DELETE /v1/users/{user}/likes".to_owned()].into()
    );
    // A deletion goes on in the background, and an import follows its file.
    assert_eq!(
        unmeasured(api, "/items/", &routes).await,
        [
            "DELETE /v1/items/{type}/{id}",
            "POST /v1/items/{type}/import"
        ]
        .map(str::to_owned)
        .into()
    );
}
