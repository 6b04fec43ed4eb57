"""What a battle is made of: its contestants, baselines, books and board. A run and a backtest share these."""
