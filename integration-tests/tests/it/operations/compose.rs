//! The Compose file.

use fanfare_testkit::repository;

/// Builds of one tag at once collide, and `fanfare` on a public registry is somebody else's.
#[test]
fn compose_builds_the_image_once_and_never_pulls_it() {
    let file = std::fs::read_to_string(repository("deploy/compose.yaml")).unwrap();
    let (shared, services) = file.split_once("\nservices:\n").unwrap();
    assert_eq!(
        [shared, services].map(|it| it.matches(" build:").count()),
        [0, 1]
    );
    assert!(shared.contains("pull_policy: never"));
}

/// Its MySQL is not on loopback, and no authority has signed its certificate.
#[test]
fn compose_asks_for_no_check_of_its_mysql_certificate() {
    let file = std::fs::read_to_string(repository("deploy/compose.yaml")).unwrap();
    assert!(file.contains("@mysql/fanfare?ssl-mode=required\n"));
}
