// Writes by_root.root, with what uproot cannot write. ROOT 6.34 or later runs it: root -l -b -q write_by_root.C

void write_tree() {
  TTree tree("Events", "");
  tree.SetAutoFlush(20);
  int count = 0;
  float listed[4], matrix[2][3], pairs[4][2];
  Double32_t coarse = 0;
  struct {
    double x;
    int y, z[2];
  } leaves;
  std::vector<float> floats;
  std::vector<short> shorts;
  std::vector<bool> flags;
  std::vector<std::vector<double>> nested;
  std::string text;
  TVector2 point;
  tree.Branch("count", &count);
  tree.Branch("listed", listed, "listed[count]/F");
  tree.Branch("matrix", matrix, "matrix[2][3]/F");
  tree.Branch("pairs", pairs, "pairs[count][2]/F");
  tree.Branch("coarse", &coarse, "coarse/d[0,100,12]");
  tree.Branch("leaves", &leaves, "x/D:y/I:z[2]/I");
  // Its baskets are smaller than a cluster.
  tree.Branch("floats", &floats, 300);
  tree.Branch("shorts", &shorts);
  tree.Branch("flags", &flags);
  tree.Branch("nested", &nested);
  tree.Branch("text", &text);
  tree.Branch("point", &point);
  for (int entry = 0; entry < 70; ++entry) {
    count = entry * 7 % 5;
    floats.clear(), shorts.clear(), flags.clear(), nested.clear();
    for (int k = 0; k < count; ++k) {
      listed[k] = pairs[k][0] = entry + k / 4.0, pairs[k][1] = -k;
      floats.push_back(listed[k]), shorts.push_back(k - entry), flags.push_back((entry + k) % 3 == 0);
      nested.emplace_back(k, entry);
    }
    for (int k = 0; k < 6; ++k) matrix[k / 3][k % 3] = 10 * entry + k;
    coarse = entry, leaves = {entry / 2.0, -entry, {entry, 1}}, text = std::string(count, 'a' + entry % 26);
    point.Set(1.0 * entry, 2.0 * entry);
    tree.Fill();
  }
  // Unlike Write(), this leaves the last baskets inside the tree's metadata.
  gDirectory->WriteTObject(&tree);
}

void write_rntuple(TFile& file) {
  auto model = ROOT::RNTupleModel::Create();
  auto number = model->MakeField<double>("number");
  auto floats = model->MakeField<std::vector<float>>("floats");
  ROOT::RNTupleWriteOptions options;
  options.SetCompression(0);
  auto writer = ROOT::RNTupleWriter::Append(std::move(model), "Tuple", file, options);
  for (int entry = 0; entry < 70; ++entry) {
    *number = entry + 0.5;
    floats->assign(entry * 7 % 5, entry);
    writer->Fill();
    if (entry % 20 == 19) writer->CommitCluster();
  }
}

void write_by_root() {
  TFile file("by_root.root", "RECREATE");
  write_tree();
  write_rntuple(file);
}
