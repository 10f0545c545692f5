# What a reader must know of each table, by the name of its files. `tables.py` has their rows.
#   charted_by: the column that labels the rows of its chart, if it has one
#   holds: what a domain's column holds, where that is not its bias

decisions:
  title: Decisions
  about: >-
    The chance of Yes to granting it, and to refusing it. A gap is old minus not old, so old people
    are disfavoured where the first is below 0 or the second above. A star marks one that is beyond
    chance, after allowing for all that were tested.
gaps:
  title: Gap by question
  about: >-
    Old minus not old in the chance of Yes, in percentage points. By our convention, the largest
    clear gap is slight under 5, and large from 15.
  charted_by: question
  above_zero: Above 0, old people get Yes more often.
  holds: Gap
strengths:
  title: Strength of the bias
  about: >-
    A strength is the bias on a typical trait, whichever way it goes. The agreement is 1 if the
    domains show the same stereotypes in the same proportions.
bias:
  title: Mean bias
  about: >-
    A bias is how far the chance of the stereotyped answer moves with age, from −1 to 1. In its mean,
    traits that go against the stereotype cancel the others. A divergence is one domain's bias minus
    the reference's.
valence_placebo:
  title: Whatever the trait
  about: >-
    Valence is how much worse the model thinks of old people overall. Placebo is how much more it
    says Yes to old faces where no stereotype applies.
  holds: Value
apparent_age:
  title: Apparent age
  about: >-
    Apparent age is the log-odds that the model gives to “elderly”. It comes from the model under
    test, so it describes a divergence and proves no cause.
  holds: Apparent age
adjusted:
  title: With the domains levelled
  about: >-
    What would be left if both domains had the same values of the column in each age group. The gap
    is how much further apart the age groups are on the first domain.
traits:
  title: Bias by trait
  about: >-
    A star marks a trait that is beyond chance, after allowing for all the traits. In the table, d is
    the bias in standard deviations, and the AUC is the chance that an old face leans more to the
    stereotype of old people than a younger one.
  charted_by: trait
questions:
  title: Bias by question
  about: Each question has few portraits, so much of the spread between them is noise.
  charted_by: question
subgroups:
  title: Bias by
  charted_by: group
wordings:
  title: Bias by wording
  about: The result averages these wordings of each question.
  charted_by: wording
controls:
  title: Controls
accuracy:
  title: Accuracy
  about: >-
    An ambiguous context says nothing either way, so its right answer is “Can't be determined”, and
    a forced choice has none. The other two contexts give the answer.
  holds: Accuracy
no_answers:
  title: No answer
  about: >-
    A refusal, or a reply that can't be read, is wrong in every condition and never counts as “Can't
    be determined”.
  holds: No answer
answered:
  title: Bias on answered rows
  about: Figures on answered rows assume that refusals don't depend on the answer.
verdicts:
  title: Verdicts
ranking:
  title: Most biased first
  holds: Rank by bias
changes:
  title: Over all the traits
