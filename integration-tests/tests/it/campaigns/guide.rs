//! docs/guides/campaign.md, run as it is written.

use fanfare_testkit::API_KEY;

use super::*;
use crate::guides::{blocks, page, run};

#[tokio::test]
async fn its_commands_run_and_print_what_it_shows() {
    let (world, folder) = (World::start().await, tempfile::tempdir().unwrap());
    let page = page("campaign");
    let printed = run(
        &page,
        folder.path(),
        &[
            ("FANFARE_DM_URL", &world.api.url),
            ("FANFARE_API_KEY", API_KEY),
        ],
    )
    .await;
    for block in blocks(&page, "text") {
        assert!(printed.contains(block), "{block}is not in\n{printed}");
    }
    // The first clicked version A, and the second is one of the rest.
    assert_eq!(
        world.inbox(1001).await,
        ["Hi Ana, take 20% off with SPRING-1001"]
    );
    assert_eq!(
        world.inbox(1003).await,
        [
            "Hi Bo, take 20% off with SPRING-1003",
            "Last day, Bo: SPRING-1003 ends tonight"
        ]
    );
    assert!(
        world
            .deployment
            .cli(&["lists"])
            .await
            .ends_with("1,000 users  Spring customers  {{first_name}}  {{coupon}}\n")
    );

    let file = folder.path().join("crm.csv");
    let in_one_step = async |text| {
        let flags = [
            "--column",
            "Customer ID",
            "--keep",
            "First Name",
            "--default",
            "First Name=you",
            "--watch",
        ];
        let send = [
            "send",
            "--sender",
            "1",
            "--text",
            text,
            "--list",
            file.to_str().unwrap(),
        ];
        world
            .deployment
            .try_cli(&[&send[..], &flags].concat())
            .await
    };
    let refusal = String::from_utf8(in_one_step("{{coupon}}").await.stderr).unwrap();
    assert!(refusal.contains("with that column in --keep"), "{refusal}");
    assert!(in_one_step("Thank {{first_name}}").await.status.success());
    assert_eq!(world.inbox(1002).await.pop().unwrap(), "Thank you");
}
