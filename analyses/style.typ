#set table(inset: (x: 5pt, y: 3pt))
#show table: set text(size: 9.5pt)
#show table: set par(justify: false)
#show table: short => block(breakable: short.children.len() > 100, short)
#show figure.caption: set text(size: 9.5pt)

// Printed output is set off from code, which has a grey ground.
#show raw.where(block: true): set text(size: 8pt)
#show raw.where(block: true): set block(fill: none, stroke: (left: 1pt + luma(200)))

// Figures float, so that none leaves half a page empty, and shrink to fit.
#show figure.where(kind: "quarto-float-fig"): set figure(placement: auto)
#show image: picture => context {
  let size = measure(picture)
  scale(calc.min(1, 15cm / size.width, 11cm / size.height) * 100%, reflow: true, picture)
}

// The label over R code.
#show heading.where(level: 5): set heading(outlined: false)
#show heading.where(level: 5): label => block(above: 1.2em, below: 0.5em, sticky: true)[
  #text(size: 9.5pt, weight: "regular", style: "italic")[The same in #label.body:]
]
#show heading.where(level: 1): set block(above: 1.6em, below: 0.8em)
