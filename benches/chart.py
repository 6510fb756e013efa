"""A bar for each workload's ratio to its fastest peer."""

LEFT, WIDTH, ROW = 130, 520, 24


def draw(ratios: list[tuple[str, float]]) -> str:
    scale = WIDTH / max(1, *(ratio for _, ratio in ratios))
    bottom = 40 + ROW * len(ratios)
    shapes = [
        f'<rect width="720" height="{bottom + 30}" fill="white"/>',
        f'<text x="{LEFT}" y="22" font-weight="600">Times as fast as the fastest peer</text>',
    ]
    for index, (name, ratio) in enumerate(ratios):
        top, colour = 40 + ROW * index, "#2563c9" if ratio >= 1 else "#c9701f"
        shapes += [
            f'<text x="{LEFT - 8}" y="{top + 13}" text-anchor="end">{name}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{ratio * scale:.0f}" height="17" rx="2" fill="{colour}"/>',
            f'<text x="{LEFT + ratio * scale + 6:.0f}" y="{top + 13}">{ratio:.2f}</text>',
        ]
    level = LEFT + scale
    shapes += [
        f'<path d="M{level:.0f} 34V{bottom}" stroke="#999" stroke-dasharray="3"/>',
        f'<text x="{level:.0f}" y="{bottom + 14}" text-anchor="middle" fill="#666">level</text>',
    ]
    size = f'viewBox="0 0 720 {bottom + 30}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])
