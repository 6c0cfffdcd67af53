from boostbench.reports.render import numbers


def test_a_tiny_or_huge_score_and_its_margin_are_written_alike():
    assert numbers.score_with_margin(1.859e-7, 1.24e-8) == "1.859e-07 ± 1.2e-08"
    assert numbers.score_with_margin(1.2631e12, 90_201_928_082) == "1.2631e+12 ± 9.0e+10"
    assert numbers.score_with_margin(39.514, 1.123) == "39.514 ± 1.123"


def test_a_tiny_or_huge_gap_has_an_exponent():
    assert numbers.gap(6e-8, (4.8e-8, 7.2e-8)) == "6.0e-08 (4.8e-08 to 7.2e-08)"
    assert numbers.gap(1.59e10, (-2.41e10, 5.6e10)) == "1.6e+10 (-2.4e+10 to 5.6e+10)"
    assert numbers.gap(0.0005, (-0.0006, 0.0017)) == "0.0005 (-0.0006 to 0.0017)"
