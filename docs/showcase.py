"""Make the picture and the printed results that the docs show: `python docs/showcase.py`."""

import re
from pathlib import Path

from customers import customers

from upstartnet import UpstartClassifier, plot
from upstartnet.explain.outline import outline
from upstartnet.explain.reasons import reasons
from upstartnet.explain.story import tell
from upstartnet.fitted import fitted_of

DOCS = Path(__file__).parent
PAGES = DOCS / "explaining.md", DOCS / "tutorial.md", DOCS.parent / "README.md"


def main() -> None:
    table, new = customers(6000), customers(1500, seed=1)
    model = UpstartClassifier().fit(table.drop(columns="churn"), table["churn"])
    plot.effects(model).savefig(DOCS / "effects.png", dpi=110, metadata={"Software": None})
    fitted = fitted_of(model, "shown")
    scored = new[["id"]].assign(prediction=model.predict(new))
    scored["probability_yes"] = model.predict_proba(new)[:, 1].round(3)
    scored["reason_1"], scored["reason_2"] = reasons(fitted, new, 2)
    leaving = scored.query("prediction == 'yes'")[:3]
    texts = {
        "show": "\n".join(outline(fitted, None, 1, 5, 2, False)),
        "scored": leaving.to_string(index=False),
        "explanation": tell(model.explain(new)[leaving.index[0]]),
    }
    for page in PAGES:
        filled = re.sub(
            r"(<!-- (\w+) -->\n).*?(?=<!-- /\2 -->)",
            lambda slot: (
                f"{slot[1]}```text\n{texts[slot[2]]}\n```\n" if slot[2] in texts else slot[0]
            ),
            page.read_text(encoding="utf-8"),
            flags=re.DOTALL,
        )
        page.write_text(filled, encoding="utf-8")


if __name__ == "__main__":
    main()
