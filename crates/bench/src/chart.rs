//! A bar chart, as an SVG file in the repository.

use itertools::Itertools;

use crate::report::figure;

const LABEL_WIDTH: f64 = 230.0;
const BAR_WIDTH: f64 = 340.0;
const ROW_HEIGHT: usize = 36;

/// The bars come in pairs: a baseline, and what is compared with it.
pub fn draw(path: &str, title: &str, bars: &[(&str, f64)]) {
    let longest = bars.iter().map(|bar| bar.1).fold(0.0, f64::max);
    let rows = bars.iter().enumerate().map(|(row, &(label, value))| {
        let (top, width) = (44 + row * ROW_HEIGHT, BAR_WIDTH * value / longest);
        let (colour, baseline) = (if row % 2 == 1 { "#2563eb" } else { "#9ca3af" }, top + 17);
        format!(
            r#"  <text x="16" y="{baseline}">{label}</text>
  <rect x="{LABEL_WIDTH}" y="{top}" width="{width:.0}" height="24" fill="{colour}"/>
  <text x="{:.0}" y="{baseline}">{}({:.2}×)</text>"#,
            LABEL_WIDTH + width + 8.0,
            figure(value, ""),
            value / bars[row / 2 * 2].1,
        )
    });
    let svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{}" font-family="sans-serif" font-size="14">
  <rect width="100%" height="100%" fill="#fff"/>
  <text x="16" y="26" font-weight="bold">{title}</text>
{}
</svg>
"##,
        48 + bars.len() * ROW_HEIGHT,
        rows.format("\n"),
    );
    std::fs::write(fanfare_testkit::repository(path), svg).unwrap();
}
