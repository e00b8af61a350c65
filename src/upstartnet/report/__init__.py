"""The page that `upstartnet report` writes: one HTML file that needs no network."""
