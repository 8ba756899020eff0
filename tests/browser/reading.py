"""What a reader sees of a page."""


def column(page, section, number=1):
    return page.locator(f"{section} tbody tr:visible td:nth-child({number})").all_inner_texts()


def cut_off(page, selector):
    """The texts of the elements that reach beyond the side of the window, or of their panel."""
    return page.locator(f"{selector}:visible").evaluate_all(
        """all => all.filter(each => {
            const edge = each.closest(".scroll, nav, body").getBoundingClientRect().right;
            return each.getBoundingClientRect().right > Math.min(edge, innerWidth) + 1;
        }).map(each => each.textContent)"""
    )


def focused(page):
    return page.evaluate("document.activeElement.innerText")
